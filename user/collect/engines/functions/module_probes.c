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
		    const struct planned_probe *planned, uint32_t withheld, bool *is_new,
		    struct error *error)
{
	struct planned_probe *entry = keyed_array_at(&probes->entries, key.address, error);

	if (!entry)
		return -1;
	*is_new = (planned->probe.roles & ROLES_PROBED) && !(entry->probe.roles & ROLES_PROBED);
	entry->address = key.address;
	entry->semaphore_offset |= planned->semaphore_offset;
	function_probe_join(&entry->probe, &planned->probe);
	entry->probe.roles &= ~withheld;
	if (bpf_map_update_elem(map, &key, &entry->probe, BPF_ANY))
		return error_set(error, "there are more than %d probes; choose fewer functions",
				 FUNCTION_PROBES_MAX);
	return 0;
}

/* Calls are running, so BPF may rely on the probe at a return address only once that is in place.
 */
static int confirm_return(struct module_probes *probes, int map, struct function_probe_key key,
			  struct error *error)
{
	bool is_new;

	return tell_bpf(probes, map, key, &(struct planned_probe){ .probe.roles = RETURN_IS_SEEN },
			0, &is_new, error);
}

/*
 * Adding `bias` to the address of a planned probe gives its address in the process. The probes that
 * begin calls go in last, so that no call begins whose end would be missed.
 */
static int install(struct module_probes *probes, const struct planned_probe *items,
		   size_t item_count, uint64_t bias, const struct module *module,
		   struct probed_process process, struct error *error)
{
	struct uprobe_target target = function_programs_target(
		process.watcher, process.handle->pid, process.handle->tid, module->file.descriptor);
	uint64_t *offsets = calloc(2 * item_count + 1, sizeof(*offsets));
	int map = watcher_map(process.watcher, "function_probes"),
	    result = offsets ? 0 : error_no_memory(error);
	uint64_t *semaphores = offsets ? offsets + item_count : NULL;
	size_t count = 0;

	target.is_inherited = process.is_inherited;
	for (size_t step = 0; result == 0 && step < 2 * item_count; step++) {
		const struct planned_probe *planned =
			&items[step < item_count ? step : step - item_count];
		struct function_probe_key key = { planned->address + bias,
						  (uint64_t)process.handle->pid };
		bool is_new = false, begins = (planned->probe.roles & ROLE_ENTRY) ||
					      planned->probe.start_recipes[0];

		if (!begins == (step < item_count))
			result = tell_bpf(probes, map, key, planned,
					  planned->probe.roles & RETURN_IS_LEARNED ? RETURN_IS_SEEN
										   : 0,
					  &is_new, error);
		if (is_new)
			semaphores[count] = planned->semaphore_offset;
		count += is_new && code_file_offset(&module->file, key.address - module->bias,
						    &offsets[count]);
	}
	if (result == 0)
		result = uprobes_add(&probes->uprobes, &target, offsets, semaphores, count, error);
	for (size_t index = 0; result >= 0 && index < count; index++)
		result += !offsets[index];
	free(offsets);
	for (size_t index = 0; result == 0 && index < item_count; index++)
		if (items[index].probe.roles & RETURN_IS_LEARNED)
			result = confirm_return(
				probes, map,
				(struct function_probe_key){ items[index].address + bias,
							     (uint64_t)process.handle->pid },
				error);
	return result;
}

int module_probes_install(struct module_probes *probes, const struct plan *plan,
			  const struct module *module, struct probed_process process,
			  struct error *error)
{
	return install(probes, plan->probes.items, plan->probes.count, module->bias, module,
		       process, error);
}

int module_probes_copy(struct module_probes *probes, const struct module_probes *model,
		       const struct module *model_module, struct probed_process process,
		       struct error *error)
{
	return install(probes, model->entries.items, model->entries.count, 0, model_module, process,
		       error);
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
