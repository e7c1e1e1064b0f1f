/* SPDX-License-Identifier: MIT */
#include "collect/source.h"

#include "collect/slow_rules.h"

#include <bpf/libbpf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* How long the runtime heeds a hold or a pause if the loader dies before it lifts them. */
#define DEADLINE_NANOS (2 * NANOS_PER_SECOND)
/* With --sched, a shorter span that held a lock is blamed as part of the span around it. */
#define LONG_CALL_NANOS 50000

static int visit_for_arena(const struct mapping *mapping, void *context, struct error *error)
{
	struct source *source = context;

	return arena_file_open(&source->arena, &source->process, mapping, error);
}

/* Of several copies of the runtime, the one that made the arena has the live probes. */
static int visit_for_runtime(const struct mapping *mapping, void *context, struct error *error)
{
	struct source *source = context;

	if (source->arena.semaphores_address - mapping->start >= mapping->end - mapping->start)
		return 0;
	source->runtime_file = process_open_mapping(&source->process, mapping, O_RDONLY);
	if (source->runtime_file < 0)
		return error_from_errno(error, "open the runtime of process %d",
					source->process.pid);
	if (!elf_find_probes(source->runtime_file, &source->places))
		return error_set(
			error,
			"%s has lost its probes; keep the section .note.stapsdt when you strip it",
			mapping->name);
	return 1;
}

static void release(struct source *source)
{
	charges_release(&source->book);
	thread_list_release(&source->threads);
	idle_stacks_release(&source->idle);
	arena_reader_release(&source->reader);
	capture_release(&source->capture);
	arena_file_close(&source->arena);
	if (source->runtime_file >= 0)
		close(source->runtime_file);
	process_close(&source->process);
	free(source);
}

int source_open(struct source **result, pid_t pid, struct error *error)
{
	struct source *source = calloc(1, sizeof(*source));
	int found;

	*result = NULL;
	if (!source)
		return error_no_memory(error);
	source->arena.descriptor = source->runtime_file = -1;
	found = process_open(&source->process, pid, error);
	if (found == 0)
		found = process_visit_mappings(&source->process, visit_for_arena, source, error);
	if (found > 0)
		found = process_visit_mappings(&source->process, visit_for_runtime, source, error);
	if (found > 0)
		*result = source;
	else
		release(source);
	return found < 0 ? -1 : 0;
}

static int visit_for_probes(const struct mapping *mapping, void *context, struct error *error)
{
	int file = mapping->executable && mapping->inode
			   ? process_open_mapping(context, mapping, O_RDONLY)
			   : -1;
	struct probe_places places;
	bool found = file >= 0 && elf_find_probes(file, &places);

	(void)error;
	if (file >= 0)
		close(file);
	return found;
}

int source_explain_absence(const struct process_handle *process, struct error *error)
{
	int found = process_visit_mappings(process, visit_for_probes, (void *)process, error);

	if (found < 0)
		return -1;
	if (found)
		return error_set(
			error,
			"process %d (%s) has spans but no arena: it had no memory for one, or was forked without its handlers; restart it",
			process->pid, process->command);
	return error_set(
		error,
		"process %d (%s) has no spans; mark code with SPANBPF_SPAN and link libspanbpf, without -DSPANBPF_DISABLE",
		process->pid, process->command);
}

void source_free(struct source *source, struct collector *collector)
{
	bool was_armed = source->links[PROBE_COUNT] || source->links[PROBE_LEAVE];
	/* After an exec the old probes would fire in the new program, so they cannot wait. */
	bool gone = source->ended && !process_thread_is_alive(&source->process);
	bool alone = was_armed && !source->ended && arena_file_try_alone(&source->arena);

	for (int probe = 0; probe < PROBE_KINDS; probe++) {
		if (gone)
			closer_add(collector->closer, source->links[probe]);
		else
			bpf_link__destroy(source->links[probe]);
	}
	if (alone) {
		CONTROL_SET(&source->arena, attach_cycles, 0);
		CONTROL_SET(&source->arena, pause_until, 0);
	}
	if (collector->watcher)
		watcher_drop_process(collector->watcher, source->process.pid);
	release(source);
}

static uint64_t deadline(const struct source *source, const struct collector *collector)
{
	enum span_clock clock = source->arena.clock;

	return span_clock_read(clock) +
	       (uint64_t)(DEADLINE_NANOS * collector->timebase.cycles_per_nano[clock]);
}

enum probes_state {
	PROBES_UP,
	PROBES_DOWN,
	PROGRAM_GONE
};

static enum probes_state read_semaphores(const struct source *source)
{
	uint16_t semaphores[PROBE_KINDS];
	ssize_t bytes = process_read(&source->process, source->arena.semaphores_address, semaphores,
				     sizeof(semaphores));

	if (bytes != sizeof(semaphores))
		return PROGRAM_GONE;
	for (int probe = 0; probe < PROBE_KINDS; probe++)
		if (source->links[probe] && !semaphores[probe])
			return PROBES_DOWN;
	return PROBES_UP;
}

static int attach_probes(struct source *source, struct collector *collector, struct error *error)
{
	struct arena_file *arena = &source->arena;

	/* Until the semaphores are up, the runtime must not date a span from an earlier attach. */
	if (source->alone)
		CONTROL_SET(arena, attach_cycles, 0);
	if (kernel_attach(collector->kernel, source->process.tid, source->runtime_file,
			  &source->places, source->links, error))
		return error_prefix(error, "process %d", source->process.pid);
	if (read_semaphores(source) == PROBES_DOWN)
		return error_set(
			error,
			"the probes did not take in process %d; its code must be mapped from its file, not copied to huge pages",
			source->process.pid);
	if (source->alone || !SHARED_READ(arena->control->attach_cycles))
		CONTROL_SET(arena, attach_cycles, span_clock_read(arena->clock));
	return 0;
}

/* Another loader's settings are added to, and never taken away. */
static int install_settings(struct source *source, struct collector *collector, struct error *error)
{
	const struct session_options *options = collector->options;
	struct arena_file *arena = &source->arena;
	double cycles_per_nano = collector->timebase.cycles_per_nano[arena->clock];
	uint16_t semaphores[PROBE_KINDS] = { 0 };

	if (source->alone) {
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
	process_read(&source->process, arena->semaphores_address, semaphores, sizeof(semaphores));
	return slow_rules_install(options, arena, cycles_per_nano, !semaphores[PROBE_SLOW], error);
}

int source_arm(struct source *source, struct collector *collector, struct error *error)
{
	source->alone = arena_file_try_alone(&source->arena);
	if (!source->alone) {
		/* What held the lock may have been a loader on its way out. */
		arena_file_share(&source->arena);
		source->alone = arena_file_try_alone(&source->arena);
	}
	if (collector->tally.every_event)
		source_pause(source, collector);
	else
		CONTROL_SET(&source->arena, hold_until, deadline(source, collector));
	return install_settings(source, collector, error) ? -1
							  : attach_probes(source, collector, error);
}

void source_go(struct source *source)
{
	CONTROL_SET(&source->arena, hold_until, 0);
	if (source->alone)
		CONTROL_SET(&source->arena, pause_until, 0);
	source->alone = false;
	arena_file_share(&source->arena);
}

bool source_pause(struct source *source, struct collector *collector)
{
	source->alone = arena_file_try_alone(&source->arena);
	if (source->alone)
		CONTROL_SET(&source->arena, pause_until, deadline(source, collector));
	return source->alone;
}

int source_check(struct source *source, struct collector *collector, struct error *error)
{
	enum probes_state state =
		process_has_ended(&source->process) ? PROGRAM_GONE : read_semaphores(source);
	int result;

	source->ended |= state == PROGRAM_GONE;
	if (source->ended || (state == PROBES_UP && process_thread_is_alive(&source->process)) ||
	    !process_find_thread(&source->process))
		return 0;
	/* A uprobe goes with the thread that it was opened on. */
	for (int probe = 0; probe < PROBE_KINDS; probe++) {
		bpf_link__destroy(source->links[probe]);
		source->links[probe] = NULL;
	}
	source->alone = arena_file_try_alone(&source->arena);
	result = attach_probes(source, collector, error);
	source_go(source);
	if (result && process_thread_is_alive(&source->process))
		return -1;
	return tally_lose(&collector->tally, LOSS_LATE_ATTACH, 1, error);
}

int source_capture(struct source *source, const struct timebase *timebase,
		   const struct instant *now, struct error *error)
{
	enum span_clock clock = source->arena.clock;
	uint64_t cycles = now->cycles[clock];
	uint64_t exit_cycles = source->ended ? arena_file_exit_cycles(&source->arena) : 0;

	cycles = exit_cycles && exit_cycles < cycles ? exit_cycles : cycles;
	source->captured_nanos = now->cycles[SPAN_CLOCK_MONOTONIC];
	source->capture.pid = (uint32_t)source->process.pid;
	source->capture.now_unix_nanos =
		timebase_nanos(timebase, clock, cycles) + timebase->unix_offset_nanos;
	arena_file_update_residency(&source->arena);
	return capture_take(&source->capture, &source->arena.view, cycles, error);
}

void source_begin_window(struct source *source)
{
	CONTROL_SET(&source->arena, window_cycles, source->capture.now_cycles);
}

uint32_t source_path_at(const struct source *source, uint64_t address)
{
	const struct arena_layout *layout = &source->arena.view.layout;
	uint64_t offset = address - source->arena.address - layout->nodes;

	if (offset < layout->node_capacity * sizeof(struct arena_node))
		return arena_reader_path(&source->reader, offset / sizeof(struct arena_node));
	for (size_t shard = 0; address && shard < source->capture.shard_count; shard++)
		if (address - source->capture.shards[shard].frames_address <=
		    (uint64_t)PATH_DEPTH_MAX * FRAME_BYTES)
			return idle_stacks_path(&source->idle, shard);
	return 0;
}

int source_apply(struct source *source, struct collector *collector, bool baseline,
		 struct error *error)
{
	enum snapshot_kind kind = baseline	  ? SNAPSHOT_BASELINE
				  : source->ended ? SNAPSHOT_LAST
						  : SNAPSHOT_RUNNING;
	double cycles_per_nano = collector->timebase.cycles_per_nano[source->arena.clock];

	if (collector->tally.per_thread) {
		if (thread_list_apply(&source->threads, &source->process, &source->capture,
				      baseline, &collector->tally, error))
			return -1;
		CONTROL_SET(&source->arena, read_cycles, source->capture.now_cycles);
		CONTROL_SET(&source->arena, keep_apart_until, deadline(source, collector));
	}
	if (arena_reader_apply(&source->reader, &source->arena.view, &source->capture, kind,
			       cycles_per_nano, &collector->tally, error))
		return -1;
	if (idle_stacks_apply(&source->idle, &source->process, &source->capture, kind,
			      cycles_per_nano, &collector->tally, error))
		return -1;
	return collector->watcher ? charges_apply(source, collector, baseline, error) : 0;
}
