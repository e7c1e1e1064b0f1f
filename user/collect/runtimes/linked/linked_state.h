/* SPDX-License-Identifier: MIT */
/* The loader's state for a runtime of version 1 or 2. Only this folder looks inside it. */
#ifndef SPANBPF_COLLECT_RUNTIMES_LINKED_LINKED_STATE_H
#define SPANBPF_COLLECT_RUNTIMES_LINKED_LINKED_STATE_H

#include "collect/arena/arena_reader.h"
#include "collect/arena/idle_stacks.h"
#include "collect/arena/threads.h"
#include "collect/runtimes/common/tree_upkeep.h"
#include "collect/tracee/tracee.h"

struct linked_runtime {
	struct session_context *context;
	const struct runtime_plan *plan;
	struct tracee *tracee;
	struct arena_file *arena;

	/* runtime_probes.c */
	struct probe_links links;
	pid_t links_tid; /* the thread that the links were made through */
	bool is_alone;	 /* no other loader is attached, and none can attach while this is set */
	bool is_held;	 /* the runtime is keeping its calls back from BPF */

	/* runtime_settings.c: how many slow rules there were when all were this loader's */
	uint64_t own_slow_rules;

	/* runtime_tree.c and runtime_timing.c */
	struct arena_tree tree;
	struct idle_stacks idle;
	struct thread_list threads;
};

static inline double runtime_cycles_per_nano(const struct linked_runtime *runtime)
{
	return runtime->context->timebase.cycles_per_nano[runtime->arena->clock];
}

/* A moment a little ahead, on the runtime's clock. A setting that is given it then expires. */
static inline uint64_t runtime_deadline(const struct linked_runtime *runtime)
{
	return span_clock_read(runtime->arena->clock) +
	       (uint64_t)(DEADLINE_NANOS * runtime_cycles_per_nano(runtime));
}

#endif
