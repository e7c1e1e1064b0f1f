/* SPDX-License-Identifier: MIT */
#include "collect/engines/functions/functions.h"

#include "base/now.h"
#include "code/probes/function_search.h"
#include "collect/engines/functions/function_costs.h"
#include "collect/engines/functions/function_probes.h"
#include "collect/engines/functions/function_programs.h"
#include "collect/runtimes/runtime_set.h"

#include <stdlib.h>

/* How often the cost of the probes is looked at, until there has been a warning about it. */
#define COST_CHECK_NANOS NANOS_PER_SECOND

struct functions {
	struct engine engine;
	struct session_context *context;
	struct function_planner planner;
	/* The runtimes' trees go to an accumulator of their own, which is used only for names. */
	struct runtime_set runtimes;
	struct functions_tracee *tracees;
	int64_t next_cost_check_nanos;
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
	return options->functions.probed.count != 0;
}

/* BPF sees and times every call as it is, and it keeps no single calls for --why. */
static int fit_options(struct session_options *options, struct error *error)
{
	if (options->slow.count || options->alloc)
		return error_set(
			error,
			"--slow and --alloc are kept by the runtime, which cannot see the functions of --func; mark them with SPANBPF_FUNC, or build with -finstrument-functions");
	options->sampled = options->every_event = false;
	options->why = WHY_OFF;
	return 0;
}

static void stop(struct engine *engine)
{
	struct functions *functions = (struct functions *)engine;

	runtime_set_release(&functions->runtimes);
	function_tree_free(functions->planner.tree);
	free(functions->planner.matched);
	ledger_free(functions->runtimes.plan.ledger);
	accumulator_free(functions->runtimes.plan.accumulator);
	free(functions);
}

static int set_up(struct functions *functions, struct error *error)
{
	struct session_context *context = functions->context;
	struct watch_globals *globals = watcher_globals(context->watcher);
	struct runtime_plan *plan = &functions->runtimes.plan;
	double trap_nanos[2];

	functions->planner.matched = calloc(context->options->functions.probed.count, sizeof(bool));
	if (!functions->planner.matched)
		return error_no_memory(error);
	plan->programs = function_programs_for_runtime(context->watcher);
	plan->accumulator = accumulator_new(false, error);
	plan->ledger = plan->accumulator ? ledger_new(false, error) : NULL;
	if (!plan->ledger || function_costs_measure(context->watcher, trap_nanos, error))
		return -1;
	globals->per_thread = context->options->per_thread;
	globals->long_call_nanos = context->options->sched ? LONG_CALL_NANOS : 0;
	accumulator_window(context->accumulator)->calibration.trap_nanos = trap_nanos[0];
	functions->next_cost_check_nanos = clock_nanos(CLOCK_MONOTONIC) + COST_CHECK_NANOS;
	functions->planner.tree = function_tree_new(context->watcher, trap_nanos, error);
	return functions->planner.tree ? 0 : -1;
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

/* Only the program that the user named must match. Under `run`, a program may be a mere wrapper. */
static int probe_first_modules(struct functions *functions, struct functions_tracee *own,
			       enum arrival arrival, struct error *error)
{
	const struct functions_tracee *model = own->next;

	while (model && !function_probes_fit(&model->probes, own->spans.tracee))
		model = model->next;
	if (function_probes_update(&own->probes, model ? &model->probes : NULL, error) < 0) {
		if (arrival == ARRIVAL_ANNOUNCED)
			functions->refusal = *error;
		return -1;
	}
	if (model ||
	    function_search_explain(&functions->context->options->functions,
				    tracee_modules(own->spans.tracee), functions->planner.matched,
				    &functions->unmatched) == 0 ||
	    arrival != ARRIVAL_NAMED)
		return 0;
	*error = functions->unmatched;
	return -1;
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
	int added = was_off < 0 || tracee_has_ended(spans->tracee)
			    ? was_off
			    : function_probes_update(&own->probes, NULL, error);

	return added < 0 ? -1 : was_off || added;
}

static int tend(struct engine *engine, struct error *error)
{
	return runtime_set_tend(&((struct functions *)engine)->runtimes, error);
}

static int prepare(struct engine *engine, const struct snapshot *snapshot, struct error *error)
{
	struct functions *functions = (struct functions *)engine;

	if (snapshot_is_of_everything(snapshot) &&
	    function_tree_read_calls(functions->planner.tree, error))
		return -1;
	return runtime_set_prepare(&functions->runtimes, snapshot, error);
}

static int capture(struct engine *engine, const struct snapshot *snapshot, struct error *error)
{
	struct functions *functions = (struct functions *)engine;

	if (snapshot_is_of_everything(snapshot) &&
	    function_tree_capture(functions->planner.tree,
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

static bool is_cost_check_due(const struct functions *functions)
{
	return clock_nanos(CLOCK_MONOTONIC) > functions->next_cost_check_nanos;
}

static void check_cost(struct functions *functions)
{
	struct error warning;

	functions->next_cost_check_nanos = clock_nanos(CLOCK_MONOTONIC) + COST_CHECK_NANOS;
	if (function_tree_is_costly(functions->planner.tree, functions->context->accumulator,
				    &warning)) {
		warnings_add(&functions->context->warnings, &warning);
		functions->next_cost_check_nanos = INT64_MAX;
	}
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
	    function_tree_apply(functions->planner.tree, context->accumulator,
				&functions->runtimes.plan, &context->timebase,
				snapshot_is_baseline(snapshot), error))
		return -1;
	if (snapshot_is_baseline(snapshot))
		functions->next_cost_check_nanos = clock_nanos(CLOCK_MONOTONIC) + COST_CHECK_NANOS;
	else if (is_cost_check_due(functions))
		check_cost(functions);
	return 0;
}

static bool needs_snapshot(const struct engine *engine)
{
	const struct functions *functions = (const struct functions *)engine;

	return is_cost_check_due(functions) || !function_tree_is_current(functions->planner.tree) ||
	       runtime_set_needs_snapshot(&functions->runtimes);
}

static void end_window(struct engine *engine, bool is_last)
{
	struct functions *functions = (struct functions *)engine;

	runtime_set_end_window(&functions->runtimes);
	if (is_last && functions->next_cost_check_nanos != INT64_MAX)
		check_cost(functions);
}

static uint32_t path_at(const struct engine_tracee *spans, uint64_t span_address)
{
	return function_tree_path(((const struct functions *)spans->engine)->planner.tree,
				  span_address ^ SPAN_ADDRESS_IN_KERNEL);
}

static bool is_yet_to_see(const struct engine_tracee *spans, uint64_t span_address)
{
	return function_tree_is_yet_to_see(((const struct functions *)spans->engine)->planner.tree,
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

	if (functions->refusal.message[0]) {
		*error = functions->refusal;
		return -1;
	}
	for (size_t index = 0; index < functions->context->options->functions.probed.count;
	     index++) {
		if (functions->planner.matched[index])
			continue;
		*error = functions->unmatched;
		if (!error->message[0])
			error_format(
				error,
				"no program of the command could be probed; run one that is not set-user-ID, and let wrappers pass on the environment");
		return -1;
	}
	return 0;
}

const struct engine_type functions_engine = {
	.is_chosen = is_chosen,
	.fit_options = fit_options,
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
