/* SPDX-License-Identifier: MIT */
/* What a reader keeps for each arena, of any version. */
#ifndef SPANBPF_COLLECT_ARENA_ARENA_TREE_H
#define SPANBPF_COLLECT_ARENA_ARENA_TREE_H

#include "collect/arena/arena_reader.h"
#include "os/timebase.h"

#include <sys/types.h>

/* Start with all zeros but the reader. */
struct arena_tree {
	struct capture capture;
	struct arena_reader *reader;
	int64_t next_take_back_nanos;
	/* The nodes that are timed on every call. Those below `looked_at` have been considered. */
	uint32_t *watched, looked_at;
	size_t watched_count, watched_capacity;
};

void arena_tree_release(struct arena_tree *tree);
/* Dates a capture that is about to be taken at `cycles`. */
void arena_tree_date(struct capture *capture, const struct timebase *timebase,
		     enum span_clock clock, uint64_t cycles, pid_t pid);

#endif
