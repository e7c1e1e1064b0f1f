/* SPDX-License-Identifier: MIT */
/*
 * Threads that have passed no site since the attach, such as one that hangs. The runtime has had
 * no chance to time their open spans, so the loader reads their stacks and times them itself,
 * up to the moment at which the runtime takes over.
 */
#ifndef SPANBPF_COLLECT_ARENA_IDLE_STACKS_H
#define SPANBPF_COLLECT_ARENA_IDLE_STACKS_H

#include "collect/arena/arena_snapshot.h"
#include "os/process.h"

/* All zeros is a new one. */
struct idle_stacks {
	struct idle_stack *stacks; /* by shard */
	size_t capacity;
	uint64_t timed_from_cycles, timed_to_cycles;
};

int idle_stacks_apply(struct idle_stacks *idle, const struct process_handle *process,
		      const struct arena_snapshot *snapshot, struct error *error);
/* The innermost span of a thread that is idle, or of one that has woken as it was then; or 0. */
uint32_t idle_stacks_path(const struct idle_stacks *idle, size_t shard);
void idle_stacks_release(struct idle_stacks *idle);

#endif
