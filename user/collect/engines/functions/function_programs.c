/* SPDX-License-Identifier: MIT */
#include "collect/engines/functions/function_programs.h"

#include "base/array.h"

#include <bpf/libbpf.h>
#include <spanbpf/functions.h>

static void configure(struct bpf_object *object)
{
	static const char *const programs[] = { "on_function_alone", "on_function_thread_exit",
						"on_function_exec" };
	static const struct {
		const char *name;
		uint32_t entries;
	} maps[] = { { "function_probes", FUNCTION_PROBES_MAX },
		     { "function_nodes", FUNCTION_NODES_MAX },
		     { "function_children", FUNCTION_NODES_MAX },
		     { "function_stacks", FUNCTION_THREADS_MAX },
		     { "function_buckets", FUNCTION_BUCKETS_MAX },
		     { "recipes", RECIPES_MAX },
		     { "made_names", MADE_NAMES_MAX } };
	struct bpf_program *among_many =
		bpf_object__find_program_by_name(object, "on_function_among_many");

	for (size_t index = 0; index < ARRAY_LENGTH(programs); index++)
		bpf_program__set_autoload(bpf_object__find_program_by_name(object, programs[index]),
					  true);
	for (size_t index = 0; index < ARRAY_LENGTH(maps); index++)
		bpf_map__set_max_entries(bpf_object__find_map_by_name(object, maps[index].name),
					 maps[index].entries);
	probe_programs_enable(object, "on_span_enter");
	probe_programs_enable(object, "on_span_leave");
	bpf_program__set_autoload(among_many, uprobes_have_multi_links());
	bpf_program__set_expected_attach_type(among_many, ATTACH_UPROBE_MULTI);
}

const struct engine_programs function_programs = { "--func or --usdt", configure };

struct probe_programs function_programs_for_runtime(const struct watcher *watcher)
{
	struct probe_programs programs = { 0 };

	watcher_set_probe(watcher, &programs, PROBE_ENTER, "on_span_enter");
	watcher_set_probe(watcher, &programs, PROBE_LEAVE, "on_span_leave");
	return programs;
}

struct uprobe_target function_programs_target(const struct watcher *watcher, pid_t pid, pid_t tid,
					      int file)
{
	const struct bpf_program *among_many = watcher_program(watcher, "on_function_among_many");

	return (struct uprobe_target){ pid,
				       tid,
				       file,
				       among_many ? bpf_program__fd(among_many) : -1,
				       bpf_program__fd(
					       watcher_program(watcher, "on_function_alone")),
				       false };
}
