/* SPDX-License-Identifier: MIT */
#include "collect/engines/functions/functions.h"

#include "base/now.h"
#include "code/probes/function_search.h"
#include "collect/engines/functions/budget.h"
#include "collect/engines/functions/function_costs.h"
#include "collect/engines/functions/function_probes.h"
#include "collect/engines/functions/function_programs.h"
#include "collect/engines/functions/pair_plans.h"
#include "collect/kernel/tracefs.h"
#include "collect/runtimes/runtime_set.h"

#include <bpf/bpf.h>
#include <stdlib.h>

struct functions {
	struct engine engine;
	struct session_context *context;
	struct span_names names;
	struct function_tree *tree;
	struct function_planner planner;
	struct budget budget;
	/* The runtimes' trees go to an accumulator of their own, which is used only for names. */
	struct runtime_set runtimes;
	struct functions_tracee *tracees;
	struct error unmatched; /* why a pattern matched nothing in the latest tracee */
	struct error refusal;	/* why a program that `run` started could not be probed */
};

struct functions_tracee {
	struct engine_tracee spans;
	struct functions_tracee *next;
	struct function_probes probes;
	struct attached_runtime *runtime; /* or NULL */
};

static bool is_chosen(const struct session_options *options)
{
	return options->probes.rule_count && !options->patch;
}

/* BPF sees and times every call as it is. */
static int fit_options(struct session_options *options, struct error *error)
{
	if (options->alloc)
		return error_set(
			error,
			"--alloc is kept by the runtime, which cannot see the spans of --func or --usdt; mark them with SPANBPF_FUNC, or build with -finstrument-functions");
	options->sampled = options->every_event = false;
	return 0;
}

/* A child may load a library that a pattern matches, or return from a tail call in a new place. */
static bool adopts_heirs(const struct session_options *options)
{
	for (size_t rule = 0; rule < options->probes.rule_count; rule++)
		if (!options->probes.rules[rule].is_optional)
			return true;
	return false;
}

static void stop(struct engine *engine)
{
	struct functions *functions = (struct functions *)engine;

	runtime_set_release(&functions->runtimes);
	function_tree_free(functions->tree);
	span_names_release(&functions->names);
	free(functions->planner.matched);
	free(functions->planner.found_probes);
	ledger_free(functions->runtimes.plan.ledger);
	accumulator_free(functions->runtimes.plan.accumulator);
	free(functions);
}

/* BPF reports each call that some rule could find slow, and the loader judges by the path. */
static void set_slow_times(const struct session_options *options, struct watch_globals *globals)
{
	for (size_t index = 0; index < options->slow.count; index++) {
		uint64_t nanos = (uint64_t)options->slow.items[index].nanos + 1;

		if (!globals->slow_nanos || nanos < globals->slow_nanos)
			globals->slow_nanos = nanos;
	}
	globals->unusual_nanos = options->why ? UNUSUAL_NANOS_MIN : 0;
}

static int set_up(struct functions *functions, struct error *error)
{
	struct session_context *context = functions->context;
	struct watch_globals *globals = watcher_globals(context->watcher);
	struct runtime_plan *plan = &functions->runtimes.plan;
	double trap_nanos[2];

	functions->planner.matched = calloc(context->options->probes.rule_count, sizeof(bool));
	functions->planner.found_probes =
		calloc(context->options->probes.rule_count, sizeof(unsigned int));
	if (!functions->planner.matched || !functions->planner.found_probes)
		return error_no_memory(error);
	plan->programs = function_programs_for_runtime(context->watcher);
	plan->accumulator = accumulator_new(false, error);
	plan->ledger = plan->accumulator ? ledger_new(false, error) : NULL;
	if (!plan->ledger || function_costs_measure(context->watcher, trap_nanos, error))
		return -1;
	globals->per_thread = context->options->per_thread;
	globals->long_call_nanos = context->options->sched ? LONG_CALL_NANOS : 0;
	accumulator_window(context->accumulator)->calibration.trap_nanos = trap_nanos[0];
	set_slow_times(context->options, globals);
	functions->tree = function_tree_new(&functions->names, trap_nanos, error);
	functions->budget = (struct budget){ .context = context,
					     .tree = functions->tree,
					     .names = &functions->names };
	budget_plan_check(&functions->budget);
	return functions->tree ? 0 : -1;
}

static struct engine *start(struct session_context *context, struct error *error)
{
	struct functions *functions = calloc(1, sizeof(*functions));

	if (!functions) {
		(void)error_no_memory(error);
		return NULL;
	}
	functions->engine.type = &functions_engine;
	functions->context = functions->planner.context = functions->runtimes.context = context;
	functions->names = (struct span_names){ .watcher = context->watcher,
						.choice = &context->options->probes };
	functions->planner.names = &functions->names;
	if (set_up(functions, error) == 0)
		return &functions->engine;
	stop(&functions->engine);
	return NULL;
}

static void detach(struct engine_tracee *spans)
{
	struct functions_tracee *own = (struct functions_tracee *)spans;
	struct functions *functions = (struct functions *)spans->engine;
	struct functions_tracee **link = &functions->tracees;

	while (*link != own)
		link = &(*link)->next;
	*link = own->next;
	runtime_set_detach(&functions->runtimes, own->runtime);
	function_probes_release(&own->probes);
	free(own);
}

/* A preset may be for another version of the program, so only some of its rules need to match. */
static int explain_unmatched(const struct functions *functions, struct modules *modules,
			     struct error *error)
{
	const struct probe_choice *choice = functions->names.choice;

	if (function_search_explain(choice, modules, functions->planner.matched, error) ||
	    pair_plan_explain(&functions->planner, modules, error))
		return -1;
	return memchr(functions->planner.matched, true, choice->rule_count)
		       ? 0
		       : error_set(
				 error,
				 "%.300s has none of the preset's probes or functions; check that it is the right program, and that it was built with them: `spanbpf list` shows its probes",
				 modules->first ? modules->first->path : "the program");
}

static void warn_of_unmatched(const struct functions *functions)
{
	const struct probe_choice *choice = functions->names.choice;
	size_t count = 0, first = 0;
	struct error warning;

	for (size_t rule = choice->rule_count; rule-- > 0;) {
		count += !functions->planner.matched[rule];
		first = functions->planner.matched[rule] ? first : rule;
	}
	error_format(
		&warning,
		"%zu of the preset's spans are left out, as this program lacks their probes or functions, such as %.300s",
		count, choice->rules[first].text);
	if (count)
		warnings_add(&functions->context->warnings, &warning);
}

/* Returns the tracee whose uprobes the process has inherited, or 0. */
static pid_t owner_of_heir(const struct functions *functions, pid_t pid)
{
	struct watched_process process;

	if (bpf_map_lookup_elem(watcher_map(functions->context->watcher, "processes"), &pid,
				&process))
		return 0;
	for (const struct functions_tracee *each = functions->tracees; each; each = each->next)
		if (each->probes.is_inherited &&
		    tracee_pid(each->spans.tracee) == (pid_t)process.owner)
			return (pid_t)process.owner;
	return 0;
}

static bool has_runtime_code(struct tracee *tracee)
{
	struct modules *modules = tracee_modules(tracee);

	for (struct module *module = modules->first; module; module = module->next)
		if (strstr(module->path, "/libspanbpf.so") ||
		    (module->is_executable && module_has_headers(modules, module) &&
		     module->file.headers->runtime_bytes))
			return true;
	return tracee_runtime(tracee);
}

/*
 * Inherited uprobes miss none of a child's calls, but are slow to remove, so the workers that exist
 * already get plain ones. A budget must be able to replace them, and a runtime needs a tracee.
 */
static void choose_inheritance(const struct functions *functions, struct functions_tracee *own,
			       enum arrival arrival, bool has_model)
{
	const struct session_options *options = functions->context->options;

	if (arrival == ARRIVAL_HEIR)
		own->spans.heirs_owner = owner_of_heir(functions, tracee_pid(own->spans.tracee));
	own->probes.is_inherited =
		options->follow_forks && !own->spans.heirs_owner &&
		(!has_model || arrival == ARRIVAL_HEIR || arrival == ARRIVAL_ANNOUNCED) &&
		options->probes.budget_percent <= 0 && !has_runtime_code(own->spans.tracee) &&
		tracefs_can_be_inherited();
	own->spans.covers_children = own->probes.is_inherited || own->spans.heirs_owner;
}

/* The oldest that fits is the last, and has mostly read its files already. */
static const struct functions_tracee *find_model(const struct functions *functions,
						 const struct functions_tracee *own)
{
	const struct functions_tracee *model = NULL;

	for (const struct functions_tracee *each = functions->tracees; each; each = each->next)
		if (each != own && function_probes_fit(&each->probes, own->spans.tracee))
			model = each;
	return model;
}

/* Only the program that the user named must match. Under `run`, a program may be a mere wrapper. */
static int probe_first_modules(struct functions *functions, struct functions_tracee *own,
			       enum arrival arrival, struct error *error)
{
	const struct functions_tracee *model = find_model(functions, own);

	choose_inheritance(functions, own, arrival, model);
	if (function_probes_update(&own->probes, model ? &model->probes : NULL, error) < 0) {
		if (arrival == ARRIVAL_ANNOUNCED)
			functions->refusal = *error;
		return -1;
	}
	if (model)
		return 0;
	if (explain_unmatched(functions, tracee_modules(own->spans.tracee),
			      &functions->unmatched) == 0) {
		warn_of_unmatched(functions);
		return 0;
	}
	*error = functions->unmatched;
	return arrival == ARRIVAL_NAMED ? -1 : 0;
}

static struct engine_tracee *attach(struct engine *engine, struct tracee *tracee,
				    enum arrival arrival, struct error *error)
{
	struct functions *functions = (struct functions *)engine;
	struct functions_tracee *own = malloc(sizeof(*own));

	if (!own) {
		(void)error_no_memory(error);
		return NULL;
	}
	*own = (struct functions_tracee){ .spans = { .engine = engine, .tracee = tracee },
					  .next = functions->tracees,
					  .probes = { .planner = &functions->planner,
						      .tracee = tracee } };
	functions->tracees = own;
	if (probe_first_modules(functions, own, arrival, error) == 0)
		return &own->spans;
	detach(&own->spans);
	return NULL;
}

static int attach_runtime(struct engine_tracee *spans, enum arrival arrival, struct error *error)
{
	struct functions_tracee *own = (struct functions_tracee *)spans;
	struct functions *functions = (struct functions *)spans->engine;
	struct session_context *context = functions->context;

	(void)arrival;
	/* The runtime gives BPF the length of a SPANBPF_RECORD in cycles. */
	watcher_globals(context->watcher)->nanos_per_mebicycle =
		(uint64_t)((1 << 20) /
			   context->timebase.cycles_per_nano[tracee_clock(spans->tracee)]);
	own->runtime = runtime_set_attach(&functions->runtimes, spans->tracee, error);
	return own->runtime ? 0 : -1;
}

static int check(struct engine_tracee *spans, struct error *error)
{
	struct functions_tracee *own = (struct functions_tracee *)spans;
	int was_off = runtime_check(own->runtime, error);
	const struct functions_tracee *model =
		own->probes.functions_serial ? NULL
					     : find_model((struct functions *)spans->engine, own);
	int added = was_off < 0 || tracee_has_ended(spans->tracee)
			    ? was_off
			    : function_probes_update(&own->probes, model ? &model->probes : NULL,
						     error);

	return added < 0 ? -1 : was_off || added;
}

static int tend(struct engine *engine, struct error *error)
{
	return runtime_set_tend(&((struct functions *)engine)->runtimes, error);
}

static int prepare(struct engine *engine, const struct snapshot *snapshot, struct error *error)
{
	struct functions *functions = (struct functions *)engine;

	if (snapshot_is_of_everything(snapshot) && function_tree_read_calls(functions->tree, error))
		return -1;
	return runtime_set_prepare(&functions->runtimes, snapshot, error);
}

static int capture(struct engine *engine, const struct snapshot *snapshot, struct error *error)
{
	struct functions *functions = (struct functions *)engine;

	if (snapshot_is_of_everything(snapshot) &&
	    function_tree_capture(functions->tree,
				  (int64_t)snapshot->now.cycles[SPAN_CLOCK_MONOTONIC], error))
		return -1;
	return runtime_set_capture(&functions->runtimes, snapshot, error);
}

/* Apart from their names, all that is wanted of the runtimes' own trees is what they have lost. */
static int move_losses(struct functions *functions, struct error *error)
{
	struct accumulator *names = functions->runtimes.plan.accumulator;
	const struct profile *from = accumulator_window(names);

	for (size_t index = 0; index < from->loss_count; index++)
		if (profile_add_loss(accumulator_window(functions->context->accumulator),
				     from->losses[index].cause, from->losses[index].count, error))
			return -1;
	accumulator_next_window(names);
	return 0;
}

/* One probe cannot be taken out of a group, so all are put in afresh, and the calls meanwhile are
 * lost. */
static int check_cost(struct functions *functions, struct error *error)
{
	int has_dropped = budget_check(&functions->budget, true, error);

	if (has_dropped <= 0)
		return has_dropped;
	for (struct functions_tracee *own = functions->tracees; own; own = own->next)
		function_probes_release(&own->probes);
	watcher_globals(functions->context->watcher)->generation++;
	return 0;
}

static int apply(struct engine *engine, const struct snapshot *snapshot, struct error *error)
{
	struct functions *functions = (struct functions *)engine;
	struct session_context *context = functions->context;
	int result = runtime_set_apply(&functions->runtimes, snapshot, error);

	if (result == 0 && snapshot_is_baseline(snapshot))
		result = runtime_set_resume(&functions->runtimes, snapshot, error);
	if (result || !snapshot_is_of_everything(snapshot))
		return result;
	if (move_losses(functions, error) ||
	    function_tree_apply(functions->tree, context->accumulator, &functions->runtimes.plan,
				&context->timebase, snapshot_is_baseline(snapshot), error))
		return -1;
	if (snapshot_is_baseline(snapshot))
		budget_plan_check(&functions->budget);
	return budget_is_due(&functions->budget) ? check_cost(functions, error) : 0;
}

static bool needs_snapshot(const struct engine *engine)
{
	const struct functions *functions = (const struct functions *)engine;

	return budget_is_due(&functions->budget) || !function_tree_is_current(functions->tree) ||
	       runtime_set_needs_snapshot(&functions->runtimes);
}

static void end_window(struct engine *engine, bool is_last)
{
	struct functions *functions = (struct functions *)engine;
	struct error ignored; /* it costs only a warning */

	runtime_set_end_window(&functions->runtimes);
	if (is_last && !functions->budget.has_warned)
		budget_check(&functions->budget, false, &ignored);
}

static uint32_t path_at(const struct engine_tracee *spans, uint64_t span_address)
{
	return function_tree_path(((const struct functions *)spans->engine)->tree,
				  span_address ^ SPAN_ADDRESS_IN_KERNEL);
}

static bool is_yet_to_see(const struct engine_tracee *spans, uint64_t span_address)
{
	return function_tree_is_yet_to_see(((const struct functions *)spans->engine)->tree,
					   span_address ^ SPAN_ADDRESS_IN_KERNEL);
}

static int take_event(struct engine *engine, const struct event *event, struct error *error)
{
	struct functions_tracee *own = ((struct functions *)engine)->tracees;

	if (event->kind != EVENT_RETURN_ADDRESS)
		return 0;
	while (own && tracee_pid(own->spans.tracee) != (pid_t)event->pid)
		own = own->next;
	return own && function_probes_ask(&own->probes, event->address, error) ? -1 : 1;
}

static int after_events(struct engine_tracee *spans, struct error *error)
{
	return function_probes_answer(&((struct functions_tracee *)spans)->probes, error);
}

static int check_result(const struct engine *engine, struct error *error)
{
	const struct functions *functions = (const struct functions *)engine;
	const struct probe_choice *choice = functions->names.choice;
	bool is_whole = memchr(functions->planner.matched, true, choice->rule_count);

	if (functions->refusal.message[0]) {
		*error = functions->refusal;
		return -1;
	}
	for (size_t rule = 0; rule < choice->rule_count; rule++)
		is_whole &= functions->planner.matched[rule] || choice->rules[rule].is_optional;
	if (is_whole)
		return 0;
	*error = functions->unmatched;
	if (!error->message[0])
		error_format(
			error,
			"no program of the command could be probed; run one that is not set-user-ID, and let wrappers pass on the environment");
	return -1;
}

const struct engine_type functions_engine = {
	.is_chosen = is_chosen,
	.fit_options = fit_options,
	.adopts_heirs = adopts_heirs,
	.reads_code = true,
	.programs = &function_programs,
	.start = start,
	.stop = stop,
	.attach = attach,
	.attach_runtime = attach_runtime,
	.check = check,
	.detach = detach,
	.tend = tend,
	.prepare = prepare,
	.capture = capture,
	.apply = apply,
	.needs_snapshot = needs_snapshot,
	.end_window = end_window,
	.path_at = path_at,
	.is_yet_to_see = is_yet_to_see,
	.take_event = take_event,
	.after_events = after_events,
	.check_result = check_result,
};
