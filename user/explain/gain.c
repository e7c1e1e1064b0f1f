/* SPDX-License-Identifier: MIT */
#include "explain/gain.h"

#include <math.h>
#include <stdlib.h>

#define SHARE_LEFT_MAX 0.7 /* a smaller gain is about one bin of the histogram */

/* The largest absence, or NULL if the calls spent longer on a CPU. */
static const struct blame *largest_cause(const struct explanation *explanation)
{
	const struct blame_list *absences = &explanation->absences;

	return absences->count && absences->items[0].nanos > explanation->on_cpu_nanos
		       ? absences->items
		       : NULL;
}

static double nanos_without(const struct slow_call *slow, const struct blame *cause)
{
	double left = (double)slow->call.duration_nanos;

	if (!cause)
		return (double)slow->blocked_nanos + (double)slow->run_queue_nanos;
	if (cause->activity == ACTIVITY_RUN_QUEUE)
		return left - (double)slow->run_queue_nanos;
	for (const struct step *step = slow->steps; step < slow->steps + slow->step_count; step++)
		if (step->kind == STEP_BLOCKED && words_equal(step->path, cause->path) &&
		    strcmp(step->syscall, cause->syscall) == 0)
			left -= (double)step->duration_nanos;
	return left;
}

static int longest_first(const void *first, const void *second)
{
	return (*(const double *)first < *(const double *)second) -
	       (*(const double *)first > *(const double *)second);
}

/*
 * The slow calls are taken to be the top of the histogram. The percentile is the shortest of the
 * `rank` longest calls, which are some of the shortened ones and some from the rest of the
 * histogram.
 */
static double predict(const struct path *path, double calls, enum percentile percentile,
		      const double *shortened, size_t count)
{
	double rank = floor(calls * (1000 - percentiles[percentile].per_mille) / 1000) + 1;
	double best = (double)path_percentile(path, PERCENTILE_50);

	for (size_t taken = 0; taken <= count && (double)taken <= rank; taken++) {
		double above = (double)count + rank - (double)taken - 0.5;
		double of_rest = (double)taken == rank ? INFINITY
				 : above >= calls
					 ? 0
					 : (double)histogram_percentile(&path->histogram,
									1000 * (1 - above / calls));

		best = fmax(best, taken ? fmin(shortened[taken - 1], of_rest) : of_rest);
	}
	return best;
}

int gain_describe(struct caption *text, const struct profile *profile, uint32_t index,
		  const struct explanation *explanation, const struct call_list *list,
		  struct error *error)
{
	const struct path *path = &profile->paths[index];
	double calls = (double)(path->values[METRIC_COUNT] * profile->divisor), *shortened;
	size_t count = 0;

	if (explanation->split_nanos <= 0 || !path->histogram.count || calls < 1)
		return 0;
	shortened = calloc(explanation->calls, sizeof(*shortened));
	if (!shortened)
		return error_no_memory(error);
	for (size_t item = 0; item < list->count && count < explanation->calls; item++)
		if (list->items[item].path == index)
			shortened[count++] =
				nanos_without(list->items[item].slow, largest_cause(explanation));
	qsort(shortened, count, sizeof(*shortened), longest_first);
	for (int percentile = PERCENTILE_99; percentile < PERCENTILE_KINDS; percentile++) {
		double now = (double)path_percentile(path, percentile);
		double then = predict(path, calls, percentile, shortened, count);

		if (then < SHARE_LEFT_MAX * now) {
			caption_append(text, " ",
				       "Without this, %s's %s would be about %s, not %s.",
				       path->name, percentiles[percentile].name,
				       quantity_time(then).text, quantity_time(now).text);
			break;
		}
	}
	free(shortened);
	return 0;
}
