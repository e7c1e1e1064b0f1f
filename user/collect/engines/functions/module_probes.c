/* SPDX-License-Identifier: MIT */
#include "collect/engines/functions/module_probes.h"

#include "collect/engines/functions/function_programs.h"

#include <bpf/bpf.h>
#include <stdlib.h>

void module_probes_init(struct module_probes *probes, const struct module *module)
{
	*probes = (struct module_probes){ .identity = module->identity,
					  .start = module->start,
					  .end = module->end };
}

/* Sets `*is_new` if the address needs a uprobe and has none yet. */
static int tell_bpf(struct module_probes *probes, int map, struct function_probe_key key,
		    struct function_probe probe, bool *is_new, struct error *error)
{
	struct planned_probe *entry = keyed_array_at(&probes->entries, key.address, error);

	if (!entry)
		return -1;
	*is_new = (probe.roles & ROLES_PROBED) && !(entry->probe.roles & ROLES_PROBED);
	entry->address = key.address;
	function_probe_join(&entry->probe, &probe);
	if (bpf_map_update_elem(map, &key, &entry->probe, BPF_ANY))
		return error_set(error, "there are more than %d probes; choose fewer functions",
				 FUNCTION_PROBES_MAX);
	return 0;
}

/*
 * Adding `bias` to the address of a planned probe gives its address in the process. The probes on
 * functions' entries go in last, so that no call begins whose end would be missed.
 */
static int install(struct module_probes *probes, const struct planned_probe *items,
		   size_t item_count, uint64_t bias, const struct module *module,
		   const struct process_handle *process, const struct watcher *watcher,
		   struct error *error)
{
	struct uprobe_target target = function_programs_target(watcher, process->pid, process->tid,
							       module->file.descriptor);
	uint64_t *offsets = calloc(item_count + 1, sizeof(*offsets));
	int map = watcher_map(watcher, "function_probes"),
	    result = offsets ? 0 : error_no_memory(error);
	size_t count = 0;

	for (size_t step = 0; result == 0 && step < 2 * item_count; step++) {
		const struct planned_probe *planned =
			&items[step < item_count ? step : step - item_count];
		struct function_probe_key key = { planned->address + bias, (uint64_t)process->pid };
		bool is_new = false;

		if (!(planned->probe.roles & ROLE_ENTRY) == (step < item_count))
			result = tell_bpf(probes, map, key, planned->probe, &is_new, error);
		count += is_new && code_file_offset(&module->file, key.address - module->bias,
						    &offsets[count]);
	}
	if (result == 0)
		result = uprobes_add(&probes->uprobes, &target, offsets, count, error);
	for (size_t index = 0; result >= 0 && index < count; index++)
		result += !offsets[index];
	free(offsets);
	return result;
}

int module_probes_install(struct module_probes *probes, const struct plan *plan,
			  const struct module *module, const struct process_handle *process,
			  const struct watcher *watcher, struct error *error)
{
	return install(probes, plan->probes.items, plan->probes.count, module->bias, module,
		       process, watcher, error);
}

int module_probes_copy(struct module_probes *probes, const struct module_probes *model,
		       const struct module *model_module, const struct process_handle *process,
		       const struct watcher *watcher, struct error *error)
{
	return install(probes, model->entries.items, model->entries.count, 0, model_module, process,
		       watcher, error);
}

void module_probes_release(struct module_probes *probes, pid_t pid, const struct watcher *watcher,
			   struct uprobes *doomed)
{
	int map = watcher_map(watcher, "function_probes");

	for (size_t index = 0; index < probes->entries.count; index++)
		bpf_map_delete_elem(
			map, &(struct function_probe_key){ probes->entries.items[index].address,
							   (uint64_t)pid });
	keyed_array_release(&probes->entries);
	uprobes_move(doomed, &probes->uprobes);
}
