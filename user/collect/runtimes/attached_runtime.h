/* SPDX-License-Identifier: MIT */
/* The loader's state for the runtime of one tracee. Only this folder looks inside it. */
#ifndef SPANBPF_COLLECT_RUNTIMES_ATTACHED_RUNTIME_H
#define SPANBPF_COLLECT_RUNTIMES_ATTACHED_RUNTIME_H

#include "collect/arena/arena_reader.h"
#include "collect/arena/idle_stacks.h"
#include "collect/arena/threads.h"
#include "collect/runtimes/runtime_plan.h"
#include "collect/tracee/tracee.h"

/* How long the runtime heeds a hold or a pause, in case the loader dies before it lifts them. */
#define DEADLINE_NANOS (2 * NANOS_PER_SECOND)

struct attached_runtime {
	struct attached_runtime *next;
	struct session_context *context;
	const struct runtime_plan *plan;
	struct tracee *tracee;
	struct arena_file *arena;

	/* runtime_probes.c */
	struct bpf_link *links[PROBE_KINDS];
	pid_t links_tid; /* the thread that the links were made through */
	bool is_alone;	 /* no other loader is attached, and none can attach while this is set */
	bool is_held;	 /* the runtime is keeping its calls back from BPF */

	/* runtime_settings.c: how many slow rules there were when all were this loader's */
	uint64_t own_slow_rules;

	/* runtime_timing.c */
	int64_t next_take_back_nanos;
	struct watched_nodes {
		uint32_t *items;
		size_t count, capacity;
		uint32_t looked_at; /* every node below this index has been considered */
	} watched;

	/* runtime_tree.c */
	struct capture capture;
	struct arena_reader *reader;
	struct idle_stacks idle;
	struct thread_list threads;
};

static inline double runtime_cycles_per_nano(const struct attached_runtime *runtime)
{
	return runtime->context->timebase.cycles_per_nano[runtime->arena->clock];
}

/* A moment a little ahead, on the runtime's clock. A setting that is given it then expires. */
static inline uint64_t runtime_deadline(const struct attached_runtime *runtime)
{
	return span_clock_read(runtime->arena->clock) +
	       (uint64_t)(DEADLINE_NANOS * runtime_cycles_per_nano(runtime));
}

#endif
