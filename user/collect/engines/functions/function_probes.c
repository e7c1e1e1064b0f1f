/* SPDX-License-Identifier: MIT */
#include "collect/engines/functions/function_probes.h"

#include "base/now.h"
#include "collect/engines/functions/pair_plans.h"
#include "collect/tracee/copied_code.h"

#include <bpf/bpf.h>
#include <stdlib.h>
#include <string.h>

/* After this many groups of uprobes, each further group doubles the wait for the next. */
#define FREE_BATCHES 4
#define BATCH_GAP_POWER_MAX 16 /* of two, in milliseconds */
/*
 * A plugin that is loaded again usually gets its old address, where its old probes catch its very
 * first call. So the probes of this many unloaded modules are kept.
 */
#define UNLOADED_KEPT 4

static const struct watcher *watcher_of(const struct function_probes *probes)
{
	return probes->planner->context->watcher;
}

static struct probed_process process_of(const struct function_probes *probes, bool is_inherited)
{
	return (struct probed_process){ tracee_process(probes->tracee), watcher_of(probes),
					is_inherited };
}

static struct module_probes *find_probes(const struct function_probes *probes,
					 const struct module *module)
{
	for (size_t index = 0; index < probes->module_count; index++)
		if (module_identity_equals(probes->modules[index].identity, module->identity))
			return &probes->modules[index];
	return NULL;
}

static struct module_probes *add_probes(struct function_probes *probes, const struct module *module,
					struct error *error)
{
	if (array_reserve(probes->modules, probes->module_capacity, probes->module_count + 1,
			  error))
		return NULL;
	module_probes_init(&probes->modules[probes->module_count], module);
	probes->tid = probes->tid ? probes->tid : tracee_process(probes->tracee)->tid;
	return &probes->modules[probes->module_count++];
}

/* Returns how many of the plan's probes the kernel refused, or -1. */
static int install(struct function_probes *probes, const struct plan *plan,
		   const struct module *module, bool is_inherited, struct error *error)
{
	struct module_probes *own = find_probes(probes, module);

	if (!plan->probes.count)
		return 0;
	if (copied_code_check(probes->tracee, &probes->copying_serial, error))
		return -1;
	if (!own)
		own = add_probes(probes, module, error);
	return own ? module_probes_install(own, plan, module, process_of(probes, is_inherited),
					   error)
		   : -1;
}

/* Returns the model's own record of that module, if the model has been through it. */
static struct module *find_in_model(const struct function_probes *model,
				    const struct module *module)
{
	struct module *found =
		model ? modules_find(tracee_modules(model->tracee), module->start) : NULL;

	return found && !found->is_unloaded && found->serial <= model->functions_serial &&
			       module_identity_equals(found->identity, module->identity)
		       ? found
		       : NULL;
}

bool function_probes_fit(const struct function_probes *model, struct tracee *tracee)
{
	const struct module *executable = tracee_modules(tracee)->first;

	return executable && find_in_model(model, executable);
}

static int copy_module(struct function_probes *probes, const struct function_probes *model,
		       const struct module *module, struct error *error)
{
	const struct module_probes *theirs = find_probes(model, module);
	struct module_probes *own;

	if (!theirs)
		return 0;
	/* A model that has only copied its probes has not read the headers, which give the offsets.
	 */
	if (!module_has_headers(tracee_modules(model->tracee), find_in_model(model, module)))
		return error_set(error, "cannot read %.300s, so process %d has no probes",
				 module->path, tracee_pid(probes->tracee));
	own = add_probes(probes, module, error);
	probes->functions = model->functions;
	probes->sites = model->sites;
	return !own || module_probes_copy(own, theirs, find_in_model(model, module),
					  process_of(probes, probes->is_inherited), error) < 0
		       ? -1
		       : 0;
}

static int probe_module(struct function_probes *probes, struct module *module, bool exceptions,
			struct error *error)
{
	struct modules *modules = tracee_modules(probes->tracee);
	struct plan plan = function_plan_for(module);
	int functions =
		exceptions ? function_plan_exceptions(&plan, modules, module, error)
			   : function_plan_chosen(&plan, probes->planner, modules, module, error);
	int sites = functions < 0 || exceptions
			    ? 0
			    : pair_plan_chosen(&plan, probes->planner, modules, module, error);
	int refused = functions < 0 || sites < 0
			      ? -1
			      : install(probes, &plan, module, probes->is_inherited, error);
	struct error warning;

	plan_release(&plan);
	if (refused < 0)
		return -1;
	probes->functions += (size_t)functions;
	probes->sites += (size_t)sites;
	if (refused) {
		error_format(
			&warning,
			"the kernel refused %d of the probes in %.300s, so calls may be missing",
			refused, module->path);
		warnings_add(&probes->planner->context->warnings, &warning);
	}
	return 0;
}

static bool is_loaded(const struct modules *modules, const struct module_probes *own)
{
	const struct module *module = modules_find(modules, own->start);

	return module && !module->is_unloaded &&
	       module_identity_equals(module->identity, own->identity);
}

/*
 * Old probes would give wrong meanings to the addresses of other code. In the same file at another
 * address, they would fire beside the new ones.
 */
static bool is_in_the_way(const struct modules *modules, const struct module_probes *own)
{
	for (const struct module *module = modules->first; module; module = module->next)
		if (!module->is_unloaded &&
		    ((module->start < own->end && own->start < module->end) ||
		     (module->identity.device == own->identity.device &&
		      module->identity.inode == own->identity.inode)))
			return true;
	return false;
}

static void drop_unloaded(struct function_probes *probes, const struct modules *modules)
{
	struct uprobes doomed = { 0 };
	size_t kept = 0;

	for (size_t left = probes->module_count; left > 0; left--) {
		struct module_probes *own = &probes->modules[left - 1];

		if (is_loaded(modules, own) ||
		    (!is_in_the_way(modules, own) && kept++ < UNLOADED_KEPT))
			continue;
		module_probes_release(own, tracee_pid(probes->tracee), watcher_of(probes), &doomed);
		memmove(own, own + 1, (probes->module_count-- - left) * sizeof(*own));
	}
	uprobes_release(&doomed);
}

int function_probes_update(struct function_probes *probes, const struct function_probes *model,
			   struct error *error)
{
	struct modules *modules = tracee_modules(probes->tracee);
	size_t before;

	/* A uprobe lasts only as long as the thread that it was put in through. */
	if (probes->tid && probes->tid != tracee_process(probes->tracee)->tid)
		function_probes_release(probes);
	if (probes->functions_serial == modules->last_serial &&
	    probes->seen_removals == modules->removals)
		return 0;
	before = probes->functions + probes->sites;
	drop_unloaded(probes, modules);
	for (struct module *module = modules->first; module; module = module->next)
		if (module->serial > probes->functions_serial && !module->is_unloaded &&
		    !find_probes(probes, module) &&
		    (find_in_model(model, module) ? copy_module(probes, model, module, error)
						  : probe_module(probes, module, false, error)))
			return -1;
	for (struct module *module = modules->first; probes->functions && module;
	     module = module->next)
		if (module->serial > probes->exceptions_serial && !module->is_unloaded &&
		    !find_in_model(model, module) && probe_module(probes, module, true, error))
			return -1;
	probes->functions_serial = modules->last_serial;
	probes->exceptions_serial = probes->functions ? modules->last_serial : 0;
	probes->seen_removals = modules->removals;
	return (int)(probes->functions + probes->sites - before);
}

int function_probes_ask(struct function_probes *probes, uint64_t return_address,
			struct error *error)
{
	if (array_reserve(probes->asked, probes->asked_capacity, probes->asked_count + 1, error))
		return -1;
	probes->asked[probes->asked_count++] = return_address;
	return 0;
}

static int answer_in(struct function_probes *probes, struct module *module, struct error *error)
{
	struct modules *modules = tracee_modules(probes->tracee);
	struct plan plan = function_plan_for(module);
	int result = 0;

	for (size_t index = probes->answered; result == 0 && index < probes->asked_count; index++)
		if (modules_find(modules, probes->asked[index]) == module &&
		    module_has_headers(modules, module))
			result = plan_return_address(&plan, probes->asked[index] - module->bias,
						     error);
	for (size_t index = 0; index < plan.probes.count; index++)
		if (plan.probes.items[index].probe.roles & RETURN_IS_SEEN)
			plan.probes.items[index].probe.roles |= RETURN_IS_LEARNED;
	if (result == 0)
		result = install(probes, &plan, module, false, error);
	plan_release(&plan);
	return result < 0 ? -1 : 0;
}

int function_probes_answer(struct function_probes *probes, struct error *error)
{
	int64_t now = clock_nanos(CLOCK_MONOTONIC), power = -FREE_BATCHES;
	int result = 0;

	if (probes->answered == probes->asked_count || now < probes->next_answer_nanos)
		return 0;
	for (size_t index = 0; index < probes->module_count; index++)
		power += (int64_t)probes->modules[index].uprobes.count;
	/* The vDSO, whose name is in brackets, is no file that a uprobe could go in. */
	for (struct module *module = tracee_modules(probes->tracee)->first; result == 0 && module;
	     module = module->next)
		if (module->path[0] != '[' && !module->is_unloaded)
			result = answer_in(probes, module, error);
	probes->answered = probes->asked_count;
	if (power > 0)
		probes->next_answer_nanos =
			now + (NANOS_PER_MILLI
			       << (power < BATCH_GAP_POWER_MAX ? power : BATCH_GAP_POWER_MAX));
	return result;
}

void function_probes_release(struct function_probes *probes)
{
	const struct watcher *watcher = watcher_of(probes);
	pid_t pid = tracee_pid(probes->tracee);
	struct uprobes doomed = { 0 };

	/*
	 * The uprobes go first, so that no call begins while the entries for its end are missing.
	 */
	for (size_t index = 0; index < probes->module_count; index++)
		uprobes_move(&doomed, &probes->modules[index].uprobes);
	if (tracee_closer(probes->tracee))
		uprobes_release_later(&doomed, tracee_closer(probes->tracee));
	uprobes_release(&doomed);
	for (size_t index = 0; index < probes->module_count; index++)
		module_probes_release(&probes->modules[index], pid, watcher, &doomed);
	uprobes_release(&doomed);
	/* BPF adds an entry of its own for each address that it asks for. */
	for (size_t index = 0; index < probes->asked_count; index++)
		bpf_map_delete_elem(
			watcher_map(watcher, "function_probes"),
			&(struct function_probe_key){ probes->asked[index], (uint64_t)pid });
	free(probes->modules);
	free(probes->asked);
	*probes = (struct function_probes){ .planner = probes->planner,
					    .tracee = probes->tracee,
					    .is_inherited = probes->is_inherited };
	probes->module_count = 0; /* clang-tidy 14 does not see that the line above clears it */
}
