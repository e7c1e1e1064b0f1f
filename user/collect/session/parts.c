/* SPDX-License-Identifier: MIT */
#include "collect/session/parts.h"

#include "code/places/places.h"
#include "collect/counters/accumulator.h"
#include "collect/kernel/bpf_watcher.h"
#include "collect/kernel/calibrate.h"
#include "collect/kernel/closer.h"
#include "collect/rootless/perf_watcher.h"

static int start_places(struct session_context *context, struct error *error)
{
	static const struct error no_kernel = {
		"--kernel-stacks is left out, as it needs BPF; run as root"
	};
	const struct session_options *options = context->options;
	enum place_detail detail = options->stack_hertz <= 0 ? PLACE_FUNCTIONS
				   : options->no_inlines     ? PLACE_LINES
							     : PLACE_INLINES;

	if (!(context->watcher->watches & WATCHES_WITH_SAMPLES))
		return 0;
	if (options->kernel_stacks && options->no_bpf)
		warnings_add(&context->warnings, &no_kernel);
	context->places =
		places_new(detail,
			   (struct dwarf_hooks){ .while_waiting = { context->watcher->type->rescue,
								    context->watcher } },
			   &context->warnings, error);
	return context->places ? 0 : -1;
}

static int start_watcher(struct session_parts *parts, const struct engine_type *type,
			 struct error *error)
{
	struct session_context *context = &parts->context;
	struct watcher_request request = causes_request(context->options);
	/* Other options only add columns, but these are the whole job. */
	unsigned int essential =
		(request.watches & WATCH_STACKS) | (type->programs ? WATCH_ENGINE : 0);

	if (!request.watches && !type->programs)
		return 0;
	request.engine = type->programs;
	context->watcher = context->options->no_bpf
				   ? perf_watcher_new(&request, &context->warnings, error)
				   : bpf_watcher_new(&request, &context->warnings, error);
	if (!context->watcher)
		return -1;
	if (essential & ~context->watcher->watches)
		return error_set(error, "%s",
				 context->warnings.items[context->warnings.count - 1].message);
	accumulator_window(context->accumulator)->metrics |= context->watcher->metrics;
	accumulator_window(context->accumulator)->has_findings = context->options->why;
	if (start_places(context, error))
		return -1;
	parts->causes = causes_new(context, error);
	return parts->causes ? 0 : -1;
}

int session_parts_start(struct session_parts *parts, const struct engine_type *type,
			const struct session_options *options, struct error *error)
{
	struct session_context *context = &parts->context;

	*parts = (struct session_parts){ .context.options = options };
	timebase_start(&context->timebase);
	context->clock = calibrate_default_clock();
	context->accumulator = accumulator_new(options->per_thread, error);
	context->probe_cache = context->accumulator ? probe_cache_new(error) : NULL;
	context->closer = context->probe_cache ? closer_new(error) : NULL;
	if (!context->closer || start_watcher(parts, type, error))
		return -1;
	accumulator_set_idle(context->accumulator, &options->probes.idle);
	accumulator_window(context->accumulator)->has_only_marked_waits =
		probe_choice_has_pairs(&options->probes);
	if (options->overhead_nanos >= 0)
		accumulator_fix_overhead(context->accumulator, (double)options->overhead_nanos);
	parts->engine = type->start(context, error);
	return parts->engine ? 0 : -1;
}

void session_parts_release(struct session_parts *parts)
{
	if (parts->engine)
		parts->engine->type->stop(parts->engine);
	closer_free(parts->context.closer);
	causes_free(parts->causes);
	places_free(parts->context.places);
	if (parts->context.watcher)
		parts->context.watcher->type->free(parts->context.watcher);
	probe_cache_free(parts->context.probe_cache);
	key_table_release(&parts->context.patched_bodies);
	accumulator_free(parts->context.accumulator);
}
