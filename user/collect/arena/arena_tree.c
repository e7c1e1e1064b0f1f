/* SPDX-License-Identifier: MIT */
#include "collect/arena/arena_tree.h"

#include <stdlib.h>

void arena_tree_release(struct arena_tree *tree)
{
	free(tree->watched);
	arena_reader_free(tree->reader);
	capture_release(&tree->capture);
}

void arena_tree_date(struct capture *capture, const struct timebase *timebase,
		     enum span_clock clock, uint64_t cycles, pid_t pid)
{
	capture->pid = (uint32_t)pid;
	capture->now_unix_nanos =
		timebase_nanos(timebase, clock, cycles) + timebase->unix_offset_nanos;
}
