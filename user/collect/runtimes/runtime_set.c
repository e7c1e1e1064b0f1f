/* SPDX-License-Identifier: MIT */
#include "collect/runtimes/runtime_set.h"

#include "collect/runtimes/runtime_probes.h"
#include "collect/runtimes/runtime_settings.h"
#include "collect/runtimes/runtime_timing.h"
#include "collect/runtimes/runtime_tree.h"

#include <spanbpf/charges.h>
#include <stdlib.h>

struct attached_runtime *runtime_set_attach(struct runtime_set *set, struct tracee *tracee,
					    struct error *error)
{
	struct attached_runtime *runtime = malloc(sizeof(*runtime));

	if (!runtime) {
		(void)error_no_memory(error);
		return NULL;
	}
	*runtime = (struct attached_runtime){ .next = set->first,
					      .context = set->context,
					      .plan = &set->plan,
					      .tracee = tracee,
					      .arena = tracee_arena(tracee),
					      .reader = arena_reader_new(error) };
	set->first = runtime;
	if (runtime->reader && runtime_probes_attach(runtime, error) == 0)
		return runtime;
	runtime_set_detach(set, runtime);
	return NULL;
}

void runtime_set_resume(struct runtime_set *set)
{
	for (struct attached_runtime *runtime = set->first; runtime; runtime = runtime->next)
		if (runtime->is_held)
			runtime_probes_resume(runtime);
}

void runtime_set_detach(struct runtime_set *set, struct attached_runtime *runtime)
{
	struct attached_runtime **link = &set->first;

	if (!runtime)
		return;
	while (*link != runtime)
		link = &(*link)->next;
	*link = runtime->next;
	runtime_probes_detach(runtime);
	free(runtime->watched.items);
	thread_list_release(&runtime->threads);
	idle_stacks_release(&runtime->idle);
	arena_reader_free(runtime->reader);
	capture_release(&runtime->capture);
	free(runtime);
}

int runtime_check(struct attached_runtime *runtime, struct error *error)
{
	if (!runtime)
		return 0;
	return runtime_timing_renew(runtime, error) ? -1 : runtime_probes_repair(runtime, error);
}

uint32_t runtime_path_at(const struct attached_runtime *runtime, uint64_t span_address)
{
	size_t node;

	if (!runtime || !span_address)
		return 0;
	if (arena_file_node_at(runtime->arena, span_address, &node))
		return arena_reader_path(runtime->reader, node);
	for (size_t shard = 0; shard < runtime->capture.shard_count; shard++)
		if (span_address - runtime->capture.shards[shard].frames_address <=
		    (uint64_t)PATH_DEPTH_MAX * FRAME_BYTES)
			return idle_stacks_path(&runtime->idle, shard);
	return 0;
}

bool runtime_is_yet_to_see(const struct attached_runtime *runtime, uint64_t span_address)
{
	size_t node;

	return runtime && arena_file_node_at(runtime->arena, span_address, &node) &&
	       (node >= runtime->capture.node_count || !runtime->capture.nodes[node].ready);
}

int runtime_set_capture(struct runtime_set *set, const struct snapshot *snapshot,
			struct error *error)
{
	for (struct attached_runtime *runtime = set->first; runtime; runtime = runtime->next)
		if (snapshot_includes(snapshot, runtime->tracee) &&
		    runtime_tree_capture(runtime, snapshot, error))
			return -1;
	return 0;
}

int runtime_set_apply(struct runtime_set *set, const struct snapshot *snapshot, struct error *error)
{
	if (snapshot->kind == SNAPSHOT_ALL)
		ledger_begin_snapshot(set->plan.ledger);
	for (struct attached_runtime *runtime = set->first; runtime; runtime = runtime->next)
		if (snapshot_includes(snapshot, runtime->tracee) &&
		    runtime_tree_apply(runtime, snapshot, error))
			return -1;
	return 0;
}

/*
 * The kernel's events name nodes, and the patterns of watched paths must be matched against them.
 */
bool runtime_set_needs_snapshot(const struct runtime_set *set)
{
	const struct session_options *options = set->context->options;

	if (!set->context->watcher && !(options->sampled && options->watched.count))
		return false;
	for (struct attached_runtime *runtime = set->first; runtime; runtime = runtime->next)
		if (!arena_reader_is_current(runtime->reader, &runtime->arena->view))
			return true;
	return false;
}

void runtime_set_end_window(struct runtime_set *set)
{
	for (struct attached_runtime *runtime = set->first; runtime; runtime = runtime->next) {
		runtime_settings_tidy(runtime);
		runtime_tree_begin_window(runtime);
	}
}

bool runtime_set_pause(struct runtime_set *set)
{
	for (struct attached_runtime *runtime = set->first; runtime; runtime = runtime->next)
		if (!runtime_probes_pause(runtime))
			return false;
	return set->first != NULL;
}
