/* SPDX-License-Identifier: MIT */
/*
 * Times the open spans of threads that have passed no site since the attach, such as a thread that
 * hangs. The runtime has had no chance to time those spans, so the loader reads the threads'
 * stacks, until the runtime takes over.
 */
#ifndef SPANBPF_COLLECT_ARENA_IDLE_STACKS_H
#define SPANBPF_COLLECT_ARENA_IDLE_STACKS_H

#include "collect/arena/arena_snapshot.h"
#include "os/process.h"

/* Start with all zeros. */
struct idle_stacks {
	struct idle_stack *stacks; /* by shard */
	size_t capacity;
	uint64_t timed_from_cycles, timed_to_cycles;
};

int idle_stacks_apply(struct idle_stacks *idle, const struct process_handle *process,
		      const struct arena_snapshot *snapshot, struct error *error);
/* Returns the innermost span of an idle thread, or the last one before it became active; or 0. */
uint32_t idle_stacks_path(const struct idle_stacks *idle, size_t shard);
void idle_stacks_release(struct idle_stacks *idle);

#endif
