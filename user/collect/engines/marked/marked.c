/* SPDX-License-Identifier: MIT */
#include "collect/engines/marked/marked.h"

#include "code/patches/move.h"
#include "collect/engines/marked/kernel_counts.h"
#include "collect/kernel/bpf_watcher.h"
#include "collect/kernel/calibrate.h"
#include "collect/kernel/closer.h"
#include "collect/patches/padded_programs.h"
#include "collect/patches/patch_costs.h"
#include "collect/runtimes/runtime_set.h"

#include <stdlib.h>

struct marked {
	struct engine engine;
	struct session_context *context;
	struct runtime_set runtimes;
	struct kernel_counts counts;
	enum span_clock calibrated_clock;
	/*
	 * It stays until the first attach is over, because removing a uprobe holds up adding one.
	 */
	struct probe_links calibration_link;
	bool is_paused;
	struct padded_programs *padded; /* NULL unless it patches the programs itself */
};

struct marked_tracee {
	struct engine_tracee spans;
	struct attached_runtime *runtime; /* NULL for a program that has only stack samples */
	struct padded_program padded;
};

static bool is_chosen(const struct session_options *options)
{
	(void)options;
	return true;
}

static int check_patch(const struct session_options *options, struct error *error)
{
	const struct probe_choice *choice = &options->probes;
	bool needs_uprobes = choice->budget_percent > 0;

	for (size_t rule = 0; rule < choice->rule_count; rule++)
		needs_uprobes |= choice->rules[rule].is_pair || choice->rules[rule].name;
	if (needs_uprobes)
		return error_set(
			error, "--usdt, --as and --budget need uprobes; leave them or --patch out");
	return choice->rule_count
		       ? move_check_machine(error)
		       : error_set(error, "--patch needs functions to patch; add --func GLOB");
}

/* These options need every call to be timed, with the calls inside it. */
static int fit_options(struct session_options *options, struct error *error)
{
	if (options->unpatched)
		return error_set(
			error,
			"--unpatched goes with --func, in place of --patch; give one of the two to each run");
	if (options->patch && check_patch(options, error))
		return -1;
	options->sampled &= !options->every_event && !options->why && !options->slow.count;
	/* Without BPF, only the times of calls show which span an event was in. */
	options->sampled &= !options->no_bpf || !(options->sched || options->faults ||
						  options->counters || options->stack_hertz > 0);
	return 0;
}

static struct calibration *calibration_of(const struct marked *marked)
{
	return &accumulator_window(marked->context->accumulator)->calibration;
}

static int calibrate(struct marked *marked, struct error *error)
{
	const struct session_context *context = marked->context;

	marked->calibrated_clock = context->clock;
	if (context->options->patch)
		accumulator_expect_patches(context->accumulator, 0);
	if (accumulator_overhead_is_fixed(context->accumulator))
		return 0;
	return context->options->patch ? patch_costs_measure(context, error)
				       : calibrate_spans(context->clock, context->options->sampled,
							 NULL, calibration_of(marked), error);
}

static void drop_calibration_link(struct marked *marked)
{
	probe_links_close(&marked->calibration_link, marked->context->closer);
}

static void stop(struct engine *engine)
{
	struct marked *marked = (struct marked *)engine;

	drop_calibration_link(marked);
	padded_programs_free(marked->padded);
	runtime_set_release(&marked->runtimes);
	kernel_counts_release(&marked->counts);
	free(marked);
}

static int start_with_bpf(struct marked *marked, struct error *error)
{
	struct session_context *context = marked->context;
	struct probe_programs *programs = &marked->runtimes.plan.programs;

	if (kernel_counts_load(&marked->counts, context->options->every_event, error) ||
	    calibrate_trap(calibration_of(marked), &marked->calibration_link, error))
		return -1;
	*programs = ledger_programs_for_probes(marked->counts.programs);
	if (context->watcher)
		watcher_set_probe(context->watcher, programs, PROBE_SLOW, "on_slow");
	return 0;
}

static void start_without_bpf(struct marked *marked)
{
	struct session_context *context = marked->context;

	accumulator_window(context->accumulator)->metrics &= ~METRIC_BIT(METRIC_KERNEL_COUNT);
	if (context->watcher)
		perf_watcher_set_source(context->watcher, runtime_set_read_journals,
					&marked->runtimes);
}

static struct engine *start(struct session_context *context, struct error *error)
{
	struct marked *marked = calloc(1, sizeof(*marked));
	bool patches = context->options->patch && !context->options->patches_from_inside;

	if (!marked) {
		(void)error_no_memory(error);
		return NULL;
	}
	marked->engine.type = &marked_engine;
	marked->context = marked->runtimes.context = context;
	marked->counts.ledger = ledger_new(context->options->every_event, error);
	marked->runtimes.plan = (struct runtime_plan){ .accumulator = context->accumulator,
						       .ledger = marked->counts.ledger };
	if (context->options->no_bpf)
		start_without_bpf(marked);
	marked->padded = patches ? padded_programs_new(context, error) : NULL;
	if (!marked->counts.ledger || (patches && !marked->padded) || calibrate(marked, error) ||
	    (!context->options->no_bpf && start_with_bpf(marked, error))) {
		stop(&marked->engine);
		return NULL;
	}
	if (context->options->sampled)
		accumulator_window(context->accumulator)->metrics |= METRICS_SAMPLED;
	return &marked->engine;
}

static struct engine_tracee *attach(struct engine *engine, struct tracee *tracee,
				    enum arrival arrival, struct error *error)
{
	struct padded_programs *padded = ((struct marked *)engine)->padded;
	struct session_context *context = ((struct marked *)engine)->context;
	struct marked_tracee *own = calloc(1, sizeof(*own));

	if (!own) {
		(void)error_no_memory(error);
		return NULL;
	}
	own->spans = (struct engine_tracee){ .engine = engine,
					     .tracee = tracee,
					     .covers_children = context->options->follow_forks };
	if (context->options->alloc && !tracee_runtime(tracee) && arrival == ARRIVAL_NAMED) {
		error_format(
			error,
			"--alloc cannot see the allocations of %s; start it with LD_PRELOAD=libspanbpf_alloc.so:" SPANBPF_SONAME
			", or with `spanbpf run`",
			tracee_process(tracee)->command);
		warnings_add(&context->warnings, error);
	}
	/* This says why it cannot be patched. It is tried again if it loads a runtime. */
	if (padded && !tracee_runtime(tracee) &&
	    padded_program_start(padded, &own->padded, tracee, arrival, error)) {
		free(own);
		return NULL;
	}
	return &own->spans;
}

/* Only the program that the user named must support --alloc. Any other gets a warning. */
static int check_allocations(struct session_context *context, struct tracee *tracee,
			     enum arrival arrival, struct error *error)
{
	if (tracee_runtime(tracee)->flags & ARENA_SEES_MALLOC) {
		accumulator_window(context->accumulator)->metrics |= METRICS_ALLOC;
		if (!wants_allocation_stacks(context->options) ||
		    (tracee_runtime(tracee)->flags & ARENA_TAKES_STACKS))
			return 0;
		error_format(
			error,
			"the allocations of %s have no stacks, as its libspanbpf or libspanbpf_alloc is too old; link it again",
			tracee_process(tracee)->command);
		warnings_add(&context->warnings, error);
		return 0;
	}
	error_format(
		error,
		"--alloc cannot see the allocations of %s; start it with LD_PRELOAD=libspanbpf_alloc.so, or link that ahead of its allocator, which must be a shared library",
		tracee_process(tracee)->command);
	if (arrival == ARRIVAL_NAMED)
		return -1;
	warnings_add(&context->warnings, error);
	return 0;
}

static int attach_runtime(struct engine_tracee *spans, enum arrival arrival, struct error *error)
{
	struct marked_tracee *own = (struct marked_tracee *)spans;
	struct marked *marked = (struct marked *)spans->engine;
	struct session_context *context = marked->context;

	if ((context->options->alloc &&
	     check_allocations(context, spans->tracee, arrival, error)) ||
	    (marked->calibrated_clock != context->clock && calibrate(marked, error)))
		return -1;
	if (context->watcher && !context->options->no_bpf &&
	    !tracee_runtime(spans->tracee)->top_offset) {
		error_format(
			error,
			"the kernel cannot see the spans of %s, so options such as --sched show nothing for them: its runtime is in a plugin with many thread-locals; link that plugin with libspanbpf.so",
			tracee_process(spans->tracee)->command);
		warnings_add(&context->warnings, error);
	}
	if (marked->padded &&
	    padded_program_start(marked->padded, &own->padded, spans->tracee, arrival, error))
		return -1;
	own->runtime = runtime_set_attach(&marked->runtimes, spans->tracee, error);
	if (!own->runtime)
		return -1;
	spans->addresses_are_nodes = true;
	spans->covers_children = runtime_covers_children(own->runtime);
	return 0;
}

static int check(struct engine_tracee *spans, struct error *error)
{
	struct marked_tracee *own = (struct marked_tracee *)spans;
	int was_off = runtime_check(own->runtime, error);
	int added = was_off < 0 ? -1
				: padded_program_update(((struct marked *)spans->engine)->padded,
							&own->padded, spans->tracee, error);

	return added < 0 ? -1 : was_off || added;
}

static void detach(struct engine_tracee *spans)
{
	struct marked_tracee *own = (struct marked_tracee *)spans;

	padded_program_stop(&own->padded);
	runtime_set_detach(&((struct marked *)spans->engine)->runtimes, own->runtime);
	free(own);
}

static bool is_counting(const struct engine *engine, struct tracee *tracee)
{
	return runtime_set_has_invited(&((const struct marked *)engine)->runtimes, tracee);
}

static int add_child(struct engine *engine, struct tracee *tracee, struct error *error)
{
	struct marked *marked = (struct marked *)engine;

	return marked->padded ? 0 : runtime_set_invite(&marked->runtimes, tracee, error);
}

static int tend(struct engine *engine, struct error *error)
{
	struct marked *marked = (struct marked *)engine;

	if (marked->padded)
		padded_programs_tend(marked->padded);
	return runtime_set_tend(&marked->runtimes, error);
}

static int prepare(struct engine *engine, const struct snapshot *snapshot, struct error *error)
{
	struct marked *marked = (struct marked *)engine;

	return kernel_counts_prepare(&marked->counts, snapshot, error)
		       ? -1
		       : runtime_set_prepare(&marked->runtimes, snapshot, error);
}

static int capture(struct engine *engine, const struct snapshot *snapshot, struct error *error)
{
	return runtime_set_capture(&((struct marked *)engine)->runtimes, snapshot, error);
}

static int apply(struct engine *engine, const struct snapshot *snapshot, struct error *error)
{
	struct marked *marked = (struct marked *)engine;
	int result =
		runtime_set_apply(&marked->runtimes, snapshot, error) ||
		kernel_counts_apply(&marked->counts, snapshot, marked->context->accumulator, error);

	if (snapshot_is_baseline(snapshot)) {
		result = result || runtime_set_resume(&marked->runtimes, snapshot, error);
		drop_calibration_link(marked);
	}
	return result ? -1 : 0;
}

static bool needs_snapshot(const struct engine *engine)
{
	return runtime_set_needs_snapshot(&((const struct marked *)engine)->runtimes);
}

/* With --every-event, the runtimes are paused until BPF has every call that they have counted. */
static bool settle(struct engine *engine)
{
	struct marked *marked = (struct marked *)engine;

	if (marked->is_paused)
		return runtime_set_is_empty(&marked->runtimes) ||
		       ledger_is_level(marked->counts.ledger);
	marked->is_paused =
		marked->context->options->every_event && runtime_set_pause(&marked->runtimes);
	return !marked->is_paused;
}

static void end_window(struct engine *engine, bool is_last)
{
	(void)is_last;
	runtime_set_end_window(&((struct marked *)engine)->runtimes);
}

static uint32_t path_at(const struct engine_tracee *spans, uint64_t span_address)
{
	return runtime_path_at(((const struct marked_tracee *)spans)->runtime, span_address);
}

static uint64_t node_address(const struct engine_tracee *spans, uint32_t slot_id, uint64_t node)
{
	return runtime_node_address(((const struct marked_tracee *)spans)->runtime, slot_id, node);
}

static bool is_yet_to_see(const struct engine_tracee *spans, uint64_t span_address)
{
	return runtime_is_yet_to_see(((const struct marked_tracee *)spans)->runtime, span_address);
}

static int check_result(const struct engine *engine, struct error *error)
{
	const struct padded_programs *padded = ((const struct marked *)engine)->padded;

	return padded ? padded_programs_check_result(padded, error) : 0;
}

const struct engine_type marked_engine = {
	.is_chosen = is_chosen,
	.fit_options = fit_options,
	.start = start,
	.stop = stop,
	.attach = attach,
	.attach_runtime = attach_runtime,
	.check = check,
	.detach = detach,
	.is_counting = is_counting,
	.add_child = add_child,
	.tend = tend,
	.prepare = prepare,
	.capture = capture,
	.apply = apply,
	.needs_snapshot = needs_snapshot,
	.settle = settle,
	.end_window = end_window,
	.path_at = path_at,
	.node_address = node_address,
	.is_yet_to_see = is_yet_to_see,
	.check_result = check_result,
};
