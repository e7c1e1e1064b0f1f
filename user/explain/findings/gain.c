/* SPDX-License-Identifier: MIT */
#include "explain/findings/gain.h"

#include <math.h>
#include <stdlib.h>

#define SHARE_LEFT_MAX 0.7 /* a smaller gain is about one bin of the histogram */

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

static bool is_large(struct gain gain)
{
	return gain.predicted_nanos < SHARE_LEFT_MAX * gain.now_nanos;
}

static struct gain gain_at(enum percentile percentile, const struct path *path, double calls,
			   const double *shortened, size_t count)
{
	double now_nanos = (double)path_percentile(path, percentile);

	return (struct gain){ percentile, now_nanos,
			      fmin(now_nanos, predict(path, calls, percentile, shortened, count)) };
}

/* A cause that is too rare to move the p99 may still move the p999. */
struct gain gain_of_slow_calls(const struct path *path, double calls, double *shortened,
			       size_t count)
{
	struct gain usual, rare;

	if (!path->histogram.count || calls < 1)
		return (struct gain){ 0 };
	qsort(shortened, count, sizeof(*shortened), longest_first);
	usual = gain_at(PERCENTILE_99, path, calls, shortened, count);
	rare = gain_at(PERCENTILE_999, path, calls, shortened, count);
	return !is_large(usual) && is_large(rare) && (double)count < calls / 100 ? rare : usual;
}

/* Even with no queue, work waits for about as long as the shortest record. */
struct gain gain_of_share(const struct path *path, double share)
{
	struct gain gain = { PERCENTILE_99, (double)path_percentile(path, PERCENTILE_99), 0 };

	gain.predicted_nanos = gain.now_nanos * fmax(0, 1 - share);
	if (path->kind == PATH_RECORD && path->histogram.count)
		gain.predicted_nanos =
			fmax(gain.predicted_nanos, (double)path->histogram.bins[0].nanos);
	return gain;
}

void gain_describe(struct caption *text, const struct path *path, struct gain gain)
{
	if (gain.now_nanos <= 0)
		return;
	if (!is_large(gain))
		caption_append(text, " ", "Without this, %s's %s would still be about %s.",
			       path->name, percentiles[gain.percentile].name,
			       quantity_time(gain.predicted_nanos).text);
	else
		caption_append(text, " ", "Without this, %s's %s would be about %s, not %s.",
			       path->name, percentiles[gain.percentile].name,
			       quantity_time(gain.predicted_nanos).text,
			       quantity_time(gain.now_nanos).text);
}
