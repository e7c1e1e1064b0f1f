/* SPDX-License-Identifier: MIT */
#include "collect/runtimes/linked/runtime_tree.h"

#include <stdio.h>

int runtime_tree_capture(struct linked_runtime *runtime, const struct snapshot *snapshot,
			 struct error *error)
{
	struct arena_file *arena = runtime->arena;
	uint64_t cycles = snapshot->now.cycles[arena->clock];
	uint64_t exit_cycles =
		tracee_has_ended(runtime->tracee) ? arena_file_exit_cycles(arena) : 0;

	/* The calls that were open at an exit are timed up to the exit. */
	if (exit_cycles && exit_cycles < cycles)
		cycles = exit_cycles;
	arena_tree_date(&runtime->tree.capture, &runtime->context->timebase, arena->clock, cycles,
			tracee_pid(runtime->tracee));
	arena_file_update_residency(arena);
	return capture_take(&runtime->tree.capture, &arena->view, cycles, error);
}

static bool name_function(void *context, uint64_t address, char *text, size_t size)
{
	struct linked_runtime *runtime = context;

	return arena_tree_name_function(runtime->context, runtime->tracee, address, text, size);
}

/* The runtime keeps the shard of an exited thread apart until the loader has read it. */
static int name_threads(struct linked_runtime *runtime, bool is_baseline, struct error *error)
{
	if (thread_list_apply(&runtime->threads, tracee_process(runtime->tracee),
			      &runtime->tree.capture, is_baseline, runtime->plan->accumulator,
			      error))
		return -1;
	CONTROL_SET(runtime->arena, read_cycles, runtime->tree.capture.now_cycles);
	CONTROL_SET(runtime->arena, keep_apart_until, runtime_deadline(runtime));
	return 0;
}

void runtime_tree_begin_window(struct linked_runtime *runtime)
{
	CONTROL_SET(runtime->arena, window_cycles, runtime->tree.capture.now_cycles);
}

int runtime_tree_apply(struct linked_runtime *runtime, const struct snapshot *snapshot,
		       struct error *error)
{
	bool is_baseline = snapshot_is_baseline(snapshot);
	const struct arena_snapshot arena = {
		.view = &runtime->arena->view,
		.capture = &runtime->tree.capture,
		.kind = is_baseline			    ? ARENA_BASELINE
			: tracee_has_ended(runtime->tracee) ? ARENA_LAST
							    : ARENA_RUNNING,
		.cycles_per_nano = runtime_cycles_per_nano(runtime),
		.accumulator = runtime->plan->accumulator,
		.ledger = runtime->plan->ledger,
		.namer = { .name = name_function, .context = runtime },
	};

	if (is_baseline)
		runtime_tree_begin_window(runtime);
	if ((accumulator_is_per_thread(arena.accumulator) &&
	     name_threads(runtime, is_baseline, error)) ||
	    arena_reader_apply(runtime->tree.reader, &arena, error))
		return -1;
	return idle_stacks_apply(&runtime->idle, tracee_process(runtime->tracee), &arena, error);
}
