/* SPDX-License-Identifier: MIT */
#include "collect/engines/functions/budget.h"

#include "base/now.h"

#include <math.h>
#include <stdlib.h>

/* The first checks come sooner than the rest. */
#define FIRST_CHECKS 5
#define FIRST_GAP_NANOS (200 * NANOS_PER_MILLI)
#define GAP_NANOS NANOS_PER_SECOND
/* Less than this much time in traps, or this share of a CPU, is too little to judge or to matter.
 */
#define TRAP_NANOS_MIN (2.0 * NANOS_PER_MILLI)
#define CPU_SHARE_MIN 0.005
#define WARNED_SLOWDOWN 0.05
#define SLOWDOWN_MAX 100.0

void budget_plan_check(struct budget *budget)
{
	budget->next_check_nanos = clock_nanos(CLOCK_MONOTONIC) +
				   (budget->checks < FIRST_CHECKS ? FIRST_GAP_NANOS : GAP_NANOS);
	if (budget->has_warned && budget->names->choice->budget_percent <= 0)
		budget->next_check_nanos = INT64_MAX;
}

bool budget_is_due(const struct budget *budget)
{
	return clock_nanos(CLOCK_MONOTONIC) > budget->next_check_nanos;
}

/* The time in traps, over the rest of the CPU time of the threads that hit them. */
static double slowdown_of(struct probe_load load)
{
	return load.trap_nanos /
	       fmax(load.cpu_nanos - load.trap_nanos, load.trap_nanos / SLOWDOWN_MAX);
}

/* `share` is the part of the load's traps that is in question. */
static bool matters(struct probe_load load, double share)
{
	return share * load.trap_nanos >= fmax(TRAP_NANOS_MIN, CPU_SHARE_MIN * load.wall_nanos);
}

/* Returns the number of the function or pair that has most calls, or 0. */
static uint32_t find_busiest(const struct budget *budget, const uint64_t *calls)
{
	uint32_t busiest = 0;

	for (uint32_t number = 1; number <= budget->names->fixed.count; number++)
		if (calls[number] > (busiest ? calls[busiest] : 0))
			busiest = number;
	return busiest;
}

static void warn(struct budget *budget, struct probe_load load, const uint64_t *calls)
{
	uint32_t busiest = find_busiest(budget, calls);
	struct error warning;

	error_format(
		&warning,
		"the probes have slowed the program by about %.0f%%: %s hits a second at %s each took %.0f%% of a CPU, and the most calls are of %.200s; leave such spans out with --exclude, set a --budget, or use --stacks",
		100 * slowdown_of(load),
		quantity_count(round(load.traps * NANOS_PER_SECOND / load.wall_nanos)).text,
		quantity_time(load.trap_nanos / load.traps).text,
		100 * load.trap_nanos / load.wall_nanos,
		busiest ? span_names_text(budget->names, busiest)
			: "marked spans, or functions that never returned");
	warnings_add(&budget->context->warnings, &warning);
	budget->has_warned = true;
}

/* Each function or pair is taken to cost in proportion to its calls. */
static int drop_busiest(struct budget *budget, struct probe_load load, uint64_t *calls,
			struct error *error)
{
	double allowed = budget->names->choice->budget_percent / 100, all_calls = 0, left_calls;
	uint32_t first = find_busiest(budget, calls), busiest;
	struct error warning;
	uint64_t count = 0;

	for (size_t number = 0; number <= budget->names->fixed.count; number++)
		all_calls += (double)calls[number];
	for (left_calls = all_calls;
	     slowdown_of(load) * left_calls > allowed * all_calls &&
	     matters(load, left_calls / all_calls) && (busiest = find_busiest(budget, calls));
	     count++) {
		span_names_drop(budget->names, busiest);
		left_calls -= (double)calls[busiest];
		calls[busiest] = 0;
	}
	if (!count)
		return 0;
	error_format(
		&warning,
		"the probes slowed the program by about %.0f%%, which is over the budget of %g%%, so %.200s%s taken out; its calls so far are in the profile",
		100 * slowdown_of(load), 100 * allowed, span_names_text(budget->names, first),
		count > 1 ? " and the next busiest were" : " was");
	warnings_add(&budget->context->warnings, &warning);
	return accumulator_lose(budget->context->accumulator, LOSS_BUDGET, count, error) ? -1 : 1;
}

int budget_check(struct budget *budget, bool may_drop, struct error *error)
{
	uint64_t *calls = calloc(budget->names->fixed.count + 1, sizeof(*calls));
	struct probe_load load;
	int result = 0;

	if (!calls)
		return error_no_memory(error);
	load = function_tree_take_load(budget->tree, calls);
	if (matters(load, 1)) {
		if (may_drop && budget->names->choice->budget_percent > 0)
			result = drop_busiest(budget, load, calls, error);
		if (result == 0 && !budget->has_warned && slowdown_of(load) > WARNED_SLOWDOWN)
			warn(budget, load, calls);
	}
	budget->checks++;
	budget_plan_check(budget);
	free(calls);
	return result;
}
