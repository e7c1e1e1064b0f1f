/* SPDX-License-Identifier: MIT */
#include "collect/engines/functions/function_probes.h"

#include "code/demangle.h"
#include "code/function_search.h"
#include "code/plan.h"
#include "collect/session/collector.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#define FREE_BATCHES 4
#define BATCH_GAP_POWER_MAX 16 /* of two, in milliseconds */

struct placed_probe {
	uint64_t address;
	struct function_probe probe;
};

struct planning {
	struct plan plan;
	struct collector *collector;
	int functions, skipped;
	struct error first_reason;
};

struct uprobe_target function_probes_target(const struct watcher *watcher, pid_t pid, pid_t tid,
					    int file)
{
	const struct bpf_program *among_many = watcher_program(watcher, "on_function_among_many");

	return (struct uprobe_target){
		pid, tid, file, among_many ? bpf_program__fd(among_many) : -1,
		bpf_program__fd(watcher_program(watcher, "on_function_alone"))
	};
}

/* Sets `*is_new` if the address needs a uprobe that it does not have. */
static int tell_bpf(struct function_probes *probes, int map, struct function_probe_key key,
		    struct function_probe probe, bool *is_new, struct error *error)
{
	struct placed_probe *placed = keyed_array_at(&probes->placed, key.address, error);

	if (!placed)
		return -1;
	*is_new = (probe.roles & ROLES_PROBED) && !(placed->probe.roles & ROLES_PROBED);
	placed->address = key.address;
	function_probe_join(&placed->probe, &probe);
	if (bpf_map_update_elem(map, &key, &placed->probe, BPF_ANY))
		return error_set(error, "there are more than %d probes; choose fewer functions",
				 FUNCTION_PROBES_MAX);
	return 0;
}

/* Entries go in last, so that no call begins whose end would be missed. Returns how many the kernel
 * refused, or -1. */
static int install(struct function_probes *probes, const struct plan *plan,
		   const struct module *module, const struct process_handle *process,
		   const struct watcher *watcher, struct error *error)
{
	struct uprobe_target target =
		function_probes_target(watcher, process->pid, process->tid, module->descriptor);
	uint64_t *offsets = calloc(plan->probes.count + 1, sizeof(*offsets));
	int map = watcher_map(watcher, "function_probes"),
	    result = offsets ? 0 : error_no_memory(error);
	size_t count = 0;

	for (size_t step = 0; result == 0 && step < 2 * plan->probes.count; step++) {
		const struct planned_probe *planned =
			&plan->probes.items[step % plan->probes.count];
		struct function_probe_key key = { planned->address + module->bias,
						  (uint64_t)process->pid };
		bool is_new = false;

		if (!(planned->probe.roles & ROLE_ENTRY) == (step < plan->probes.count))
			result = tell_bpf(probes, map, key, planned->probe, &is_new, error);
		count += is_new &&
			 elf_file_offset(&module->source.elf, planned->address, &offsets[count]);
	}
	if (result == 0)
		result = uprobes_add(&probes->uprobes, &target, offsets, count, error);
	for (size_t index = 0; result >= 0 && index < count; index++)
		result += !offsets[index];
	probes->tid = probes->tid ? probes->tid : process->tid;
	free(offsets);
	return result;
}

static int plan_chosen(const struct module *module, const struct symbol *symbol, void *context,
		       struct error *error)
{
	struct planning *planning = context;
	char *name = demangle_short(symbol->raw);
	uint32_t number =
		name ? function_tree_name(planning->collector->functions, name, error) : 0;
	int result = number ? plan_function(&planning->plan, symbol, ROLE_ENTRY, number, error)
		     : name ? -1
			    : error_no_memory(error);

	(void)module;
	if (result == 0 && !planning->skipped++)
		error_format(&planning->first_reason, "%.200s: %.200s", name, error->message);
	planning->functions += result > 0;
	free(name);
	return result < 0 ? -1 : 0;
}

/* These tell when an exception has ended calls. */
static int plan_exceptions(struct plan *plan, struct module *module, struct error *error)
{
	static const char *const libraries[] = { "/libstdc++", "/libc++abi", "/libgcc_s",
						 "/libunwind" };

	for (size_t index = 0; index < ARRAY_LENGTH(libraries); index++)
		if (strstr(module->path, libraries[index]))
			module_symbols(module);
	for (size_t index = 0; !module->is_broken && index < module->symbols.count; index++) {
		const struct symbol *symbol = &module->symbols.items[index];
		uint32_t role = strcmp(symbol->raw, "__cxa_begin_catch") == 0	     ? ROLE_CATCH
				: strcmp(symbol->raw, "_Unwind_RaiseException") == 0 ? ROLE_THROW
										     : 0;

		if (role && plan_function(plan, symbol, role, 0, error) < 0)
			return -1;
	}
	return 0;
}

static void warn_of_gaps(struct planning *planning, const struct module *module, int refused)
{
	struct error warning;

	error_format(
		&warning,
		"%d of the functions in %.300s cannot be probed safely and are left out, such as %.500s",
		planning->skipped, module->path, planning->first_reason.message);
	if (planning->skipped)
		warnings_add(&planning->collector->warnings, &warning);
	error_format(&warning,
		     "the kernel refused %d of the probes in %.300s, so calls may be missing",
		     refused, module->path);
	if (refused > 0)
		warnings_add(&planning->collector->warnings, &warning);
}

static int update_module(struct function_probes *probes, struct modules *modules,
			 struct module *module, const struct process_handle *process,
			 struct collector *collector, bool exceptions, struct error *error)
{
	struct planning planning = { .plan = { .source = &module->source,
					       .symbols = &module->symbols },
				     .collector = collector };
	int result;

	if (exceptions)
		result = plan_exceptions(&planning.plan, module, error);
	else if (function_search(&collector->options->functions, modules, module,
				 collector->matched, plan_chosen, &planning, error))
		result = -1;
	else
		result = plan_ends(&planning.plan, error);
	if (result == 0 && planning.plan.probes.count)
		result =
			install(probes, &planning.plan, module, process, collector->watcher, error);
	warn_of_gaps(&planning, module, result);
	probes->functions += (size_t)planning.functions;
	plan_release(&planning.plan);
	return result < 0 ? -1 : 0;
}

int function_probes_update(struct function_probes *probes, struct modules *modules,
			   const struct process_handle *process, struct collector *collector,
			   struct error *error)
{
	size_t before = probes->functions;

	for (struct module *module = modules->first; module; module = module->next) {
		if (!module->is_planned && !module->is_retired &&
		    update_module(probes, modules, module, process, collector, false, error))
			return -1;
		module->is_planned = true;
	}
	for (struct module *module = modules->first; probes->functions && module;
	     module = module->next) {
		if (!module->has_exceptions_planned && !module->is_retired &&
		    update_module(probes, modules, module, process, collector, true, error))
			return -1;
		module->has_exceptions_planned = true;
	}
	return (int)(probes->functions - before);
}

int function_probes_ask(struct function_probes *probes, uint64_t return_address,
			struct error *error)
{
	/* Noted, so that BPF's entry for it is removed in the end. */
	struct placed_probe *placed = keyed_array_at(&probes->placed, return_address, error);

	if (!placed ||
	    array_reserve(probes->asked, probes->asked_capacity, probes->asked_count + 1, error))
		return -1;
	placed->address = return_address;
	placed->probe.roles |= RETURN_IS_ASKED_FOR;
	probes->asked[probes->asked_count++] = return_address;
	return 0;
}

int function_probes_answer(struct function_probes *probes, struct modules *modules,
			   const struct process_handle *process, const struct watcher *watcher,
			   struct error *error)
{
	int64_t now = clock_nanos(CLOCK_MONOTONIC),
		power = (int64_t)probes->uprobes.count - FREE_BATCHES;
	int result = 0;

	if (!probes->asked_count || now < probes->next_answer_nanos)
		return 0;
	for (struct module *module = modules->first; result >= 0 && module; module = module->next) {
		struct plan plan = { .source = &module->source, .symbols = &module->symbols };

		for (size_t index = 0; result >= 0 && index < probes->asked_count; index++)
			if (modules_find(modules, probes->asked[index]) == module &&
			    module->path[0] != '[' && module_symbols(module))
				result = plan_return_address(
					&plan, probes->asked[index] - module->bias, error);
		if (result >= 0 && plan.probes.count)
			result = install(probes, &plan, module, process, watcher, error);
		plan_release(&plan);
	}
	probes->asked_count = 0;
	if (power > 0)
		probes->next_answer_nanos =
			now + (NANOS_PER_MILLI
			       << (power < BATCH_GAP_POWER_MAX ? power : BATCH_GAP_POWER_MAX));
	return result < 0 ? -1 : 0;
}

void function_probes_release(struct function_probes *probes, struct modules *modules, pid_t pid,
			     const struct watcher *watcher)
{
	uprobes_release(&probes->uprobes);
	for (size_t index = 0; index < probes->placed.count; index++)
		bpf_map_delete_elem(watcher_map(watcher, "function_probes"),
				    &(struct function_probe_key){
					    probes->placed.items[index].address, (uint64_t)pid });
	for (struct module *module = modules->first; module; module = module->next)
		module->is_planned = module->has_exceptions_planned = false;
	keyed_array_release(&probes->placed);
	free(probes->asked);
	*probes = (struct function_probes){ 0 };
}
