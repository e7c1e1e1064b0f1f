/* SPDX-License-Identifier: MIT */
#include "collect/runtimes/linked/runtime_probes.h"

#include "collect/kernel/closer.h"
#include "collect/runtimes/linked/runtime_settings.h"
#include "collect/runtimes/linked/runtime_timing.h"

enum probes_state {
	PROBES_UP,
	PROBES_DOWN,
	PROGRAM_GONE
};

static enum probes_state read_semaphores(const struct linked_runtime *runtime)
{
	uint16_t semaphores[PROBE_KINDS];
	ssize_t bytes =
		process_read(tracee_process(runtime->tracee), runtime->arena->semaphores_address,
			     semaphores, sizeof(semaphores));

	if (bytes != sizeof(semaphores))
		return PROGRAM_GONE;
	for (int probe = 0; probe < PROBE_KINDS; probe++)
		if ((runtime->links.probes >> probe & 1) && !semaphores[probe])
			return PROBES_DOWN;
	return PROBES_UP;
}

static int make_links(struct linked_runtime *runtime, struct error *error)
{
	const struct process_handle *process = tracee_process(runtime->tracee);
	const struct runtime_file *file = tracee_runtime_file(runtime->tracee, error);
	struct arena_file *arena = runtime->arena;

	if (!file)
		return -1;
	/* Until the semaphores are up, the runtime must not date a span from an earlier attach. */
	if (runtime->is_alone)
		CONTROL_SET(arena, attach_cycles, 0);
	runtime->links_tid = process->tid;
	if (probe_links_attach(&runtime->links, &runtime->plan->programs,
			       &(struct probe_target){ file->descriptor, process->pid, process->tid,
						       file->offsets },
			       error))
		return error_prefix(error, "process %d", process->pid);
	if (read_semaphores(runtime) == PROBES_DOWN)
		return error_set(
			error,
			"the probes did not take in process %d; its code must be mapped from its file, not copied to huge pages",
			process->pid);
	if (runtime->is_alone || !SHARED_READ(arena->control->attach_cycles))
		CONTROL_SET(arena, attach_cycles, span_clock_read(arena->clock));
	return 0;
}

bool runtime_probes_pause(struct linked_runtime *runtime)
{
	runtime->is_alone = arena_file_try_alone(runtime->arena);
	if (runtime->is_alone)
		CONTROL_SET(runtime->arena, pause_until, runtime_deadline(runtime));
	return runtime->is_alone;
}

int runtime_probes_attach(struct linked_runtime *runtime, struct error *error)
{
	runtime->is_alone = arena_file_try_alone(runtime->arena);
	if (!runtime->is_alone) {
		/* The lock may have been held by a loader that was on its way out. */
		arena_file_share(runtime->arena);
		runtime->is_alone = arena_file_try_alone(runtime->arena);
	}
	runtime->is_held = true;
	if (runtime->context->options->every_event)
		runtime_probes_pause(runtime);
	else
		CONTROL_SET(runtime->arena, hold_until, runtime_deadline(runtime));
	if (runtime_timing_renew(runtime, error) || runtime_settings_install(runtime, error))
		return -1;
	return make_links(runtime, error);
}

void runtime_probes_resume(struct linked_runtime *runtime)
{
	CONTROL_SET(runtime->arena, hold_until, 0);
	if (runtime->is_alone)
		CONTROL_SET(runtime->arena, pause_until, 0);
	runtime->is_alone = runtime->is_held = false;
	arena_file_share(runtime->arena);
}

int runtime_probes_repair(struct linked_runtime *runtime, struct error *error)
{
	enum probes_state state = read_semaphores(runtime);
	int result;

	if (state == PROGRAM_GONE) {
		tracee_note_ended(runtime->tracee);
		return 0;
	}
	if (state == PROBES_UP && runtime->links_tid == tracee_process(runtime->tracee)->tid)
		return 0;
	/* The next check will have found another thread, if there is one. */
	if (tracee_is_losing_thread(runtime->tracee))
		return 0;
	probe_links_close(&runtime->links, NULL);
	runtime->is_alone = arena_file_try_alone(runtime->arena);
	result = make_links(runtime, error);
	runtime_probes_resume(runtime);
	return result ? -1 : 1;
}

void runtime_probes_detach(struct linked_runtime *runtime)
{
	bool has_ended = tracee_has_ended(runtime->tracee);
	bool is_last;

	if (runtime->is_held)
		runtime_probes_resume(runtime);
	is_last = runtime->links.probes && !has_ended && arena_file_try_alone(runtime->arena);
	probe_links_close(&runtime->links, tracee_closer(runtime->tracee));
	if (is_last) {
		CONTROL_SET(runtime->arena, attach_cycles, 0);
		CONTROL_SET(runtime->arena, pause_until, 0);
	}
}
