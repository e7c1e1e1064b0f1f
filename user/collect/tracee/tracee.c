/* SPDX-License-Identifier: MIT */
#include "collect/tracee/tracee.h"

#include <bpf/libbpf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int process_visit_mappings(const struct process_handle *process,
				  int (*visit)(const struct mapping *, void *, struct error *),
				  void *context, struct error *error)
{
	struct mapping_list mappings = { 0 };
	int result = mapping_list_require(&mappings, process, error);

	for (size_t index = 0; result == 0 && index < mappings.count; index++)
		result = visit(&mappings.items[index], context, error);
	mapping_list_release(&mappings);
	return result;
}

int tracee_refresh_modules(struct tracee *tracee, struct error *error)
{
	struct mapping_list mappings = { 0 };
	int result = mapping_list_read(&mappings, &tracee->process, error);

	if (result > 0)
		result = modules_refresh(&tracee->modules, &tracee->process, &mappings, error);
	mapping_list_release(&mappings);
	return result;
}

static int visit_for_arena(const struct mapping *mapping, void *context, struct error *error)
{
	struct tracee *tracee = context;

	return arena_file_open(&tracee->arena, &tracee->process, mapping, error);
}

/* Of several copies of the runtime, the one that made the arena has the live probes. */
static int visit_for_runtime(const struct mapping *mapping, void *context, struct error *error)
{
	struct tracee *tracee = context;
	int found;

	if (tracee->arena.semaphores_address - mapping->start >= mapping->end - mapping->start)
		return 0;
	tracee->runtime_file = process_open_mapping(&tracee->process, mapping, O_RDONLY);
	if (tracee->runtime_file < 0)
		return error_from_errno(error, "open the runtime of process %d",
					tracee->process.pid);
	found = elf_find_probes(tracee->runtime_file, &tracee->offsets, error);
	if (found < 0)
		return error_prefix(error, "%s", mapping->name);
	if (!found)
		return error_set(
			error,
			"%s has lost its probes; keep the section .note.stapsdt when you strip it",
			mapping->name);
	return 1;
}

static void release(struct tracee *tracee)
{
	samples_release(&tracee->samples);
	free(tracee->watched.items);
	modules_release(&tracee->modules);
	charges_release(&tracee->book);
	thread_list_release(&tracee->threads);
	idle_stacks_release(&tracee->idle);
	arena_reader_release(&tracee->reader);
	capture_release(&tracee->capture);
	arena_file_close(&tracee->arena);
	if (tracee->runtime_file >= 0)
		close(tracee->runtime_file);
	process_close(&tracee->process);
	free(tracee);
}

struct tracee *tracee_open(pid_t pid, const struct collector *collector, struct error *error)
{
	struct tracee *tracee = calloc(1, sizeof(*tracee));

	if (!tracee) {
		(void)error_no_memory(error);
		return NULL;
	}
	tracee->collector = collector;
	tracee->arena.descriptor = tracee->runtime_file = -1;
	if (process_open(&tracee->process, pid, error) == 0)
		return tracee;
	release(tracee);
	return NULL;
}

int tracee_find_arena(struct tracee *tracee, struct error *error)
{
	int found = process_visit_mappings(&tracee->process, visit_for_arena, tracee, error);

	if (found > 0)
		found = process_visit_mappings(&tracee->process, visit_for_runtime, tracee, error);
	if (found <= 0)
		arena_file_close(&tracee->arena);
	tracee->has_new_code = false;
	return found;
}

static int visit_for_probes(const struct mapping *mapping, void *context, struct error *error)
{
	int file = mapping->executable && mapping->inode
			   ? process_open_mapping(context, mapping, O_RDONLY)
			   : -1;
	struct probe_offsets offsets;
	bool found = file >= 0 && elf_find_probes(file, &offsets, error) > 0;

	if (file >= 0)
		close(file);
	return found;
}

int tracee_explain_absence(const struct process_handle *process, struct error *error)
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
		"process %d (%s) has no spans; mark code with SPANBPF_SPAN and link libspanbpf, without -DSPANBPF_DISABLE, or profile it as it is with --func or --stacks",
		process->pid, process->command);
}

void tracee_free(struct tracee *tracee, struct collector *collector)
{
	bool was_armed = tracee->links[PROBE_COUNT] || tracee->links[PROBE_LEAVE];
	/* After an exec the old probes would fire in the new program, so they cannot wait. */
	bool gone = tracee->ended && !process_thread_is_alive(&tracee->process);
	bool alone = was_armed && !tracee->ended && arena_file_try_alone(&tracee->arena);

	for (int probe = 0; probe < PROBE_KINDS; probe++) {
		if (gone)
			closer_add(collector->closer, tracee->links[probe]);
		else
			bpf_link__destroy(tracee->links[probe]);
	}
	if (alone) {
		CONTROL_SET(&tracee->arena, attach_cycles, 0);
		CONTROL_SET(&tracee->arena, pause_until, 0);
	}
	if (collector->functions)
		function_probes_release(&tracee->probes, &tracee->modules, tracee->process.pid,
					collector->watcher);
	if (collector->watcher)
		watcher_drop_process(collector->watcher, tracee->process.pid);
	release(tracee);
}

int tracee_capture(struct tracee *tracee, const struct timebase *timebase,
		   const struct instant *now, struct error *error)
{
	enum span_clock clock = tracee->arena.clock;
	uint64_t cycles = now->cycles[clock];
	uint64_t exit_cycles = tracee->ended && tracee_has_arena(tracee)
				       ? arena_file_exit_cycles(&tracee->arena)
				       : 0;

	cycles = exit_cycles && exit_cycles < cycles ? exit_cycles : cycles;
	tracee->captured_nanos = now->cycles[SPAN_CLOCK_MONOTONIC];
	if (!tracee_has_arena(tracee))
		return 0;
	tracee->capture.pid = (uint32_t)tracee->process.pid;
	tracee->capture.now_unix_nanos =
		timebase_nanos(timebase, clock, cycles) + timebase->unix_offset_nanos;
	arena_file_update_residency(&tracee->arena);
	return capture_take(&tracee->capture, &tracee->arena.view, cycles, error);
}

void tracee_begin_window(struct tracee *tracee)
{
	if (tracee_has_arena(tracee))
		CONTROL_SET(&tracee->arena, window_cycles, tracee->capture.now_cycles);
}

uint32_t tracee_path_at(const struct tracee *tracee, uint64_t address)
{
	const struct arena_layout *layout = &tracee->arena.view.layout;
	uint64_t offset = address - tracee->arena.address - layout->nodes;

	if (tracee->collector->functions)
		return function_tree_path(tracee->collector->functions,
					  address ^ SPAN_ADDRESS_IN_KERNEL);
	if (offset < layout->node_capacity * sizeof(struct arena_node))
		return arena_reader_path(&tracee->reader, offset / sizeof(struct arena_node));
	for (size_t shard = 0; address && shard < tracee->capture.shard_count; shard++)
		if (address - tracee->capture.shards[shard].frames_address <=
		    (uint64_t)PATH_DEPTH_MAX * FRAME_BYTES)
			return idle_stacks_path(&tracee->idle, shard);
	return 0;
}

bool tracee_is_yet_to_see(const struct tracee *tracee, uint64_t address)
{
	const struct arena_layout *layout = &tracee->arena.view.layout;
	uint64_t node =
		(address - tracee->arena.address - layout->nodes) / sizeof(struct arena_node);

	if (tracee->collector->functions)
		return function_tree_is_yet_to_see(tracee->collector->functions,
						   address ^ SPAN_ADDRESS_IN_KERNEL);
	return node < layout->node_capacity &&
	       (node >= tracee->capture.node_count || !tracee->capture.nodes[node].ready);
}

static bool name_function(void *context, uint64_t address, char *text, size_t size)
{
	struct tracee *tracee = context;
	struct code_name name;
	struct error ignored;

	if (!modules_find(&tracee->modules, address))
		tracee_refresh_modules(tracee, &ignored);
	tracee->uses_hooks = true;
	name = modules_name(&tracee->modules, address);
	snprintf(text, size, "%.*s", (int)name_kept_bytes(name.text), name.text);
	return choice_shows(&tracee->collector->options->functions,
			    name.module ? name.module->path : "",
			    name.symbol ? name.symbol->raw : name.text);
}

int tracee_apply_arena(struct tracee *tracee, struct collector *collector, bool baseline,
		       struct error *error)
{
	enum snapshot_kind kind = baseline	  ? SNAPSHOT_BASELINE
				  : tracee->ended ? SNAPSHOT_LAST
						  : SNAPSHOT_RUNNING;
	double cycles_per_nano = collector->timebase.cycles_per_nano[tracee->arena.clock];
	struct accumulator *accumulator = collector->spans;

	if (!tracee_has_arena(tracee))
		return 0;
	if (accumulator->per_thread) {
		if (thread_list_apply(&tracee->threads, &tracee->process, &tracee->capture,
				      baseline, accumulator, error))
			return -1;
		CONTROL_SET(&tracee->arena, read_cycles, tracee->capture.now_cycles);
		CONTROL_SET(&tracee->arena, keep_apart_until, tracee_deadline(tracee, collector));
	}
	accumulator->namer = (struct function_namer){ name_function, tracee };
	if (arena_reader_apply(&tracee->reader, &tracee->arena.view, &tracee->capture, kind,
			       cycles_per_nano, accumulator, error))
		return -1;
	return idle_stacks_apply(&tracee->idle, &tracee->process, &tracee->capture, kind,
				 cycles_per_nano, accumulator, error);
}

int tracee_apply_kernel(struct tracee *tracee, struct collector *collector, bool baseline,
			struct error *error)
{
	if (!collector->watcher)
		return 0;
	if (charges_apply(tracee, collector, baseline, error))
		return -1;
	return !baseline && collector->options->stack_hertz > 0
		       ? samples_add_waiting(tracee, collector, error)
		       : 0;
}
