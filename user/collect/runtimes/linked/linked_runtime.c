/* SPDX-License-Identifier: MIT */
#include "collect/runtimes/linked/linked_runtime.h"

#include "collect/runtimes/linked/runtime_settings.h"
#include "collect/runtimes/linked/runtime_timing.h"

#include <spanbpf/charges.h>

#include <stdlib.h>

struct linked_runtime *linked_runtime_attach(struct session_context *context,
					     const struct runtime_plan *plan, struct tracee *tracee,
					     struct error *error)
{
	struct linked_runtime *runtime = malloc(sizeof(*runtime));

	if (!runtime) {
		(void)error_no_memory(error);
		return NULL;
	}
	*runtime = (struct linked_runtime){ .context = context,
					    .plan = plan,
					    .tracee = tracee,
					    .arena = tracee_arena(tracee),
					    .tree.reader = arena_reader_new(error) };
	if (runtime->tree.reader && runtime_probes_attach(runtime, error) == 0)
		return runtime;
	linked_runtime_detach(runtime);
	return NULL;
}

void linked_runtime_detach(struct linked_runtime *runtime)
{
	runtime_probes_detach(runtime);
	thread_list_release(&runtime->threads);
	idle_stacks_release(&runtime->idle);
	arena_tree_release(&runtime->tree);
	free(runtime);
}

int linked_runtime_check(struct linked_runtime *runtime, struct error *error)
{
	return runtime_timing_renew(runtime, error) ? -1 : runtime_probes_repair(runtime, error);
}

void linked_runtime_resume(struct linked_runtime *runtime)
{
	if (runtime->is_held)
		runtime_probes_resume(runtime);
}

uint32_t linked_runtime_path_at(const struct linked_runtime *runtime, uint64_t span_address)
{
	const struct capture *capture = &runtime->tree.capture;
	size_t node;

	if (arena_file_node_at(runtime->arena, span_address, &node))
		return arena_reader_path(runtime->tree.reader, node);
	for (size_t shard = 0; shard < capture->shard_count; shard++)
		if (span_address - capture->shards[shard].frames_address <=
		    (uint64_t)PATH_DEPTH_MAX * FRAME_BYTES)
			return idle_stacks_path(&runtime->idle, shard);
	return 0;
}

bool linked_runtime_is_yet_to_see(const struct linked_runtime *runtime, uint64_t span_address)
{
	const struct capture *capture = &runtime->tree.capture;
	size_t node;

	return arena_file_node_at(runtime->arena, span_address, &node) &&
	       (node >= capture->node_count || !capture->nodes[node].ready);
}

bool linked_runtime_is_current(const struct linked_runtime *runtime)
{
	return arena_reader_is_current(runtime->tree.reader, &runtime->arena->view);
}

void linked_runtime_end_window(struct linked_runtime *runtime)
{
	runtime_settings_tidy(runtime);
	runtime_tree_begin_window(runtime);
}
