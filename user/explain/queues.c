/* SPDX-License-Identifier: MIT */
/* Finds the records whose waits are long beside the work, and what their consumers did meanwhile.
 */
#include "explain/finder.h"
#include "profile/call_list.h"
#include "profile/lookup.h"

#include <math.h>
#include <stdlib.h>

#define WAIT_NANOS_MIN NANOS_PER_MILLI
#define TIMES_THE_WORK 4 /* a queue's p99, over the median of the span that makes its records */
#define RECORDS_MAX 200	 /* the longest, which are compared with the slow calls */

static bool is_within(const struct profile *profile, uint32_t index, uint32_t ancestor)
{
	while (index > ancestor)
		index = profile->paths[index].parent;
	return index == ancestor;
}

/* Goes down from a span for as long as one child has over half of `nanos`. */
static uint32_t busiest_below(const struct profile *profile, uint32_t index, quantity nanos)
{
	for (uint32_t deeper = index; deeper;) {
		index = deeper;
		deeper = 0;
		profile_for_each_child(child, profile, index)
			if (profile->paths[child].kind == PATH_SPAN &&
			    2 * profile->paths[child].values[METRIC_NET] > nanos)
				deeper = child;
	}
	return index;
}

static double overlap(const struct call *first, const struct call *second)
{
	double start = (double)(second->start_unix_nanos - first->start_unix_nanos);

	return first->pid != second->pid || first->tid != second->tid
		       ? 0
		       : fmax(0, fmin((double)first->duration_nanos,
				      start + (double)second->duration_nanos) -
					 fmax(0, start));
}

/*
 * A record is made by the thread that took the work, so that thread's slow calls during the wait
 * are what held the work up. Returns the innermost path whose slow calls cover half of the longest
 * waits.
 */
static uint32_t find_stall(const struct profile *profile, uint32_t record,
			   const struct call_list *list, double *covered)
{
	double waited = 0;
	uint32_t best = 0;

	memset(covered, 0, profile->path_count * sizeof(*covered));
	for (size_t index = 0, count = 0; index < list->count && count < RECORDS_MAX; index++) {
		if (list->items[index].path != record)
			continue;
		count++;
		waited += (double)list->items[index].call->duration_nanos;
		for (size_t other = 0; other < list->count; other++)
			covered[list->items[other].path] +=
				overlap(list->items[index].call, list->items[other].call);
	}
	for (uint32_t index = 1; index < profile->path_count; index++)
		if (profile->paths[index].kind == PATH_SPAN && 2 * covered[index] > waited &&
		    (!best || is_within(profile, index, best) || covered[index] > covered[best]))
			best = index;
	return best;
}

static void describe(struct finder *finder, uint32_t index, uint32_t stall)
{
	const struct profile *profile = finder->profile;
	const struct path *path = &profile->paths[index];
	struct finding finding = { path->values[METRIC_TOTAL] * profile->divisor, { "" } };
	uint32_t busy = stall ? stall
			      : busiest_below(profile, path->parent,
					      profile->paths[path->parent].values[METRIC_NET]);

	caption_append(&finding.text, "",
		       "%s: work waited in a queue (p50 %s, p99 %s), while its consumer was %s %s.",
		       lookup_title(profile, index).text,
		       quantity_time(path_percentile(path, PERCENTILE_50)).text,
		       quantity_time(path_percentile(path, PERCENTILE_99)).text,
		       stall ? "held up by slow calls of" : "busy with earlier work, mostly in",
		       lookup_title(profile, busy).text);
	finder_rank(&finder->others, EACH_KIND_MAX, &finding);
}

static bool is_backed_up(const struct profile *profile, const struct path *path)
{
	quantity p99_nanos = path->kind == PATH_RECORD && path->parent
				     ? path_percentile(path, PERCENTILE_99)
				     : 0;

	return p99_nanos > WAIT_NANOS_MIN &&
	       p99_nanos > TIMES_THE_WORK *
				   path_percentile(&profile->paths[path->parent], PERCENTILE_50);
}

int queues_find(struct finder *finder)
{
	const struct profile *profile = finder->profile;
	double *covered = calloc(profile->path_count, sizeof(*covered));
	struct call_list list = { 0 };
	int result = covered ? call_list_build(&list, profile, CALLS_RECORDED, finder->error)
			     : error_no_memory(finder->error);

	for (uint32_t index = 1; result == 0 && index < profile->path_count; index++) {
		const struct findings *others = &finder->others;

		if (is_backed_up(profile, &profile->paths[index]) &&
		    (others->count < EACH_KIND_MAX ||
		     profile->paths[index].values[METRIC_TOTAL] * profile->divisor >
			     others->items[EACH_KIND_MAX - 1].nanos))
			describe(finder, index, find_stall(profile, index, &list, covered));
	}
	free(covered);
	free(list.items);
	return result;
}
