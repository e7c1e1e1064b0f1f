/* SPDX-License-Identifier: MIT */
#include "collect/runtimes/linked/runtime_settings.h"

#include "collect/runtimes/common/slow_rules.h"

int runtime_settings_install(struct linked_runtime *runtime, struct error *error)
{
	const struct session_options *options = runtime->context->options;
	struct arena_file *arena = runtime->arena;
	double cycles_per_nano = runtime_cycles_per_nano(runtime);
	uint16_t semaphores[PROBE_KINDS] = { 0 };

	if (runtime->is_alone) {
		CONTROL_SET(arena, long_call_cycles, 0);
		CONTROL_SET(arena, alloc_generation, 0);
	}
	if (options->sched)
		CONTROL_SET(arena, long_call_cycles,
			    (uint64_t)(LONG_CALL_NANOS * cycles_per_nano) + 1);
	if (options->alloc && !SHARED_READ(arena->control->alloc_generation))
		CONTROL_SET(arena, alloc_generation, (uint32_t)span_clock_read(arena->clock) | 1);
	if (!options->slow.count && !options->why)
		return 0;
	/* The rules that are there belong to another loader only if its probe is on. */
	process_read(tracee_process(runtime->tracee), arena->semaphores_address, semaphores,
		     sizeof(semaphores));
	return slow_rules_install(options, arena->control->slow_rules,
				  &arena->control->slow_rule_count, cycles_per_nano,
				  !semaphores[PROBE_SLOW], error);
}

static bool has_foreign_settings(const struct linked_runtime *runtime)
{
	const struct session_options *options = runtime->context->options;
	const struct arena_control *control = runtime->arena->control;

	return (!options->sched && SHARED_READ(control->long_call_cycles)) ||
	       (!options->alloc && SHARED_READ(control->alloc_generation)) ||
	       (runtime->plan->programs.on[PROBE_SLOW] &&
		SHARED_READ(control->slow_rule_count) != runtime->own_slow_rules);
}

void runtime_settings_tidy(struct linked_runtime *runtime)
{
	const struct session_options *options = runtime->context->options;
	struct arena_file *arena = runtime->arena;
	struct error ignored; /* the same rules fitted when they were first installed */

	if (runtime->is_alone || !has_foreign_settings(runtime) || !arena_file_try_alone(arena))
		return;
	if (!options->sched)
		CONTROL_SET(arena, long_call_cycles, 0);
	if (!options->alloc)
		CONTROL_SET(arena, alloc_generation, 0);
	if (runtime->plan->programs.on[PROBE_SLOW])
		slow_rules_install(options, arena->control->slow_rules,
				   &arena->control->slow_rule_count,
				   runtime_cycles_per_nano(runtime), true, &ignored);
	runtime->own_slow_rules = SHARED_READ(arena->control->slow_rule_count);
	arena_file_share(arena);
}
