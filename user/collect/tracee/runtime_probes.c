/* SPDX-License-Identifier: MIT */
/* Keeps a program's probes in place, and its runtime's settings. tracee.h declares these. */
#include "collect/tracee/slow_rules.h"
#include "collect/tracee/tracee.h"

#include <bpf/libbpf.h>

/* How long the runtime heeds a hold or a pause if the loader dies before it lifts them. */
#define DEADLINE_NANOS (2 * NANOS_PER_SECOND)

uint64_t tracee_deadline(const struct tracee *tracee, const struct collector *collector)
{
	enum span_clock clock = tracee->arena.clock;

	return span_clock_read(clock) +
	       (uint64_t)(DEADLINE_NANOS * collector->timebase.cycles_per_nano[clock]);
}

enum probes_state {
	PROBES_UP,
	PROBES_DOWN,
	PROGRAM_GONE
};

static enum probes_state read_semaphores(const struct tracee *tracee)
{
	uint16_t semaphores[PROBE_KINDS];
	ssize_t bytes = process_read(&tracee->process, tracee->arena.semaphores_address, semaphores,
				     sizeof(semaphores));

	if (bytes != sizeof(semaphores))
		return PROGRAM_GONE;
	for (int probe = 0; probe < PROBE_KINDS; probe++)
		if (tracee->links[probe] && !semaphores[probe])
			return PROBES_DOWN;
	return PROBES_UP;
}

static int attach_probes(struct tracee *tracee, struct collector *collector, struct error *error)
{
	struct arena_file *arena = &tracee->arena;

	/* Until the semaphores are up, the runtime must not date a span from an earlier attach. */
	if (tracee->alone)
		CONTROL_SET(arena, attach_cycles, 0);
	if (ledger_programs_attach(collector->kernel, tracee->process.tid, tracee->runtime_file,
				   &tracee->offsets, tracee->links, error))
		return error_prefix(error, "process %d", tracee->process.pid);
	if (read_semaphores(tracee) == PROBES_DOWN)
		return error_set(
			error,
			"the probes did not take in process %d; its code must be mapped from its file, not copied to huge pages",
			tracee->process.pid);
	if (tracee->alone || !SHARED_READ(arena->control->attach_cycles))
		CONTROL_SET(arena, attach_cycles, span_clock_read(arena->clock));
	return 0;
}

/* Another loader's settings are added to, and never taken away. */
static int install_settings(struct tracee *tracee, struct collector *collector, struct error *error)
{
	const struct session_options *options = collector->options;
	struct arena_file *arena = &tracee->arena;
	double cycles_per_nano = collector->timebase.cycles_per_nano[arena->clock];
	uint16_t semaphores[PROBE_KINDS] = { 0 };

	if (tracee->alone) {
		CONTROL_SET(arena, long_call_cycles, 0);
		CONTROL_SET(arena, alloc_generation, 0);
	}
	if (options->sched)
		CONTROL_SET(arena, long_call_cycles,
			    (uint64_t)(LONG_CALL_NANOS * cycles_per_nano) + 1);
	if (options->alloc && !SHARED_READ(arena->control->alloc_generation))
		CONTROL_SET(arena, alloc_generation, (uint32_t)span_clock_read(arena->clock) | 1);
	if (collector->functions)
		watcher_globals(collector->watcher)->nanos_per_mebicycle =
			(uint64_t)((1 << 20) / cycles_per_nano);
	if (collector->functions || (!options->slow.count && !options->why))
		return 0;
	process_read(&tracee->process, arena->semaphores_address, semaphores, sizeof(semaphores));
	return slow_rules_install(options, arena, cycles_per_nano, !semaphores[PROBE_SLOW], error);
}

int tracee_arm(struct tracee *tracee, struct collector *collector, struct error *error)
{
	if (!process_may_read_clock(&tracee->process))
		return error_set(
			error,
			"process %d is in seccomp's strict mode, where a clock read would kill it; give it a filter instead",
			tracee->process.pid);
	tracee->alone = arena_file_try_alone(&tracee->arena);
	if (!tracee->alone) {
		/* What held the lock may have been a loader on its way out. */
		arena_file_share(&tracee->arena);
		tracee->alone = arena_file_try_alone(&tracee->arena);
	}
	if (collector->accumulator.every_event)
		tracee_pause(tracee, collector);
	else
		CONTROL_SET(&tracee->arena, hold_until, tracee_deadline(tracee, collector));
	if (tracee_keep_timing(tracee, collector, error) ||
	    install_settings(tracee, collector, error))
		return -1;
	return attach_probes(tracee, collector, error);
}

void tracee_go(struct tracee *tracee)
{
	CONTROL_SET(&tracee->arena, hold_until, 0);
	if (tracee->alone)
		CONTROL_SET(&tracee->arena, pause_until, 0);
	tracee->alone = false;
	arena_file_share(&tracee->arena);
}

void tracee_tidy_settings(struct tracee *tracee, struct collector *collector)
{
	const struct session_options *options = collector->options;
	struct arena_file *arena = &tracee->arena;
	struct error ignored;

	if (!tracee_has_arena(tracee) || tracee->alone ||
	    ((options->sched || !SHARED_READ(arena->control->long_call_cycles)) &&
	     (options->alloc || !SHARED_READ(arena->control->alloc_generation)) &&
	     (!tracee->links[PROBE_SLOW] ||
	      SHARED_READ(arena->control->slow_rule_count) == tracee->own_slow_rules)) ||
	    !arena_file_try_alone(arena))
		return;
	if (!options->sched)
		CONTROL_SET(arena, long_call_cycles, 0);
	if (!options->alloc)
		CONTROL_SET(arena, alloc_generation, 0);
	if (tracee->links[PROBE_SLOW])
		slow_rules_install(options, arena,
				   collector->timebase.cycles_per_nano[arena->clock], true,
				   &ignored);
	tracee->own_slow_rules = SHARED_READ(arena->control->slow_rule_count);
	arena_file_share(arena);
}

bool tracee_pause(struct tracee *tracee, struct collector *collector)
{
	tracee->alone = arena_file_try_alone(&tracee->arena);
	if (tracee->alone)
		CONTROL_SET(&tracee->arena, pause_until, tracee_deadline(tracee, collector));
	return tracee->alone;
}

static int put_back_probes(struct tracee *tracee, struct collector *collector, struct error *error)
{
	int result;

	/* A uprobe goes with the thread that it was opened on. */
	for (int probe = 0; probe < PROBE_KINDS; probe++) {
		bpf_link__destroy(tracee->links[probe]);
		tracee->links[probe] = NULL;
	}
	tracee->alone = arena_file_try_alone(&tracee->arena);
	result = attach_probes(tracee, collector, error);
	tracee_go(tracee);
	return result;
}

int tracee_update_code(struct tracee *tracee, struct collector *collector, struct error *error)
{
	int added = tracee_refresh_modules(tracee, error);

	if (added > 0) {
		tracee->has_new_code = true;
		samples_forget_names(&tracee->samples);
	}
	if (added < 0 || !collector->functions)
		return added < 0 ? -1 : 0;
	return function_probes_update(&tracee->probes, &tracee->modules, &tracee->process,
				      collector, error);
}

int tracee_check(struct tracee *tracee, struct collector *collector, struct error *error)
{
	struct process_handle *process = &tracee->process;
	enum probes_state state = process_has_ended(process) || !process_has_memory(process)
					  ? PROGRAM_GONE
				  : tracee_has_arena(tracee) ? read_semaphores(tracee)
							     : PROBES_UP;
	int late = 0;

	tracee->ended |= state == PROGRAM_GONE;
	if (tracee->ended)
		return 0;
	if (tracee_keep_timing(tracee, collector, error))
		return -1;
	if (state == PROBES_DOWN || !process_thread_is_alive(process)) {
		if (!process_find_thread(process))
			return 0;
		if (tracee->probes.tid && tracee->probes.tid != process->tid)
			function_probes_release(&tracee->probes, &tracee->modules, process->pid,
						collector->watcher);
		if (tracee_has_arena(tracee))
			late = put_back_probes(tracee, collector, error) ? -1 : 1;
	}
	if (late >= 0 && (tracee->uses_hooks || session_looks_at_code(collector->options))) {
		int functions = tracee_update_code(tracee, collector, error);

		late = functions ? functions : late;
	}
	if (late < 0 && process_thread_is_alive(process))
		return -1;
	return accumulator_lose(&collector->accumulator, LOSS_LATE_ATTACH, late != 0, error);
}
