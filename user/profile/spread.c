/* SPDX-License-Identifier: MIT */
#include "profile/spread.h"

#include "base/array.h"

#include <math.h>
#include <stdlib.h>

#define INTEGRATION_STEPS 20000

/* Sums over windows. Each window is weighted by its calls, so a short last one matters little. */
struct moments {
	double windows;
	quantity calls, nanos, calls_squared, nanos_squared, product;
};

const char *statistic_name(int statistic)
{
	return statistic == STATISTIC_MEAN ? "mean" : percentiles[statistic].name;
}

double statistic_of(const struct path *path, int statistic)
{
	if (statistic != STATISTIC_MEAN)
		return path->histogram.count ? (double)path_percentile(path, statistic) : NAN;
	return path->values[METRIC_COUNT] > 0
		       ? (double)(path_call_nanos(path) / path->values[METRIC_COUNT])
		       : NAN;
}

int spread_add(struct spread *spread, const struct profile *window, const uint32_t *sum_indexes,
	       struct error *error)
{
	for (size_t index = 1; index < window->path_count; index++) {
		const struct path *path = &window->paths[index];
		quantity calls = path->values[METRIC_COUNT];
		quantity nanos = spread->statistic == STATISTIC_MEAN
					 ? path->values[METRIC_NET]
					 : calls * path_percentile(path, spread->statistic);
		struct moments *moments;

		if (!sum_indexes[index] || (calls <= 0 && nanos <= 0))
			continue;
		if (array_reserve(spread->by_path, spread->capacity, sum_indexes[index] + 1, error))
			return -1;
		moments = &spread->by_path[sum_indexes[index]];
		moments->windows += calls > 0;
		moments->calls += calls;
		moments->nanos += nanos;
		moments->calls_squared += calls * calls;
		moments->nanos_squared += nanos * nanos;
		moments->product += calls * nanos;
	}
	return 0;
}

static struct uncertainty between_calls(const struct path *path, double scale)
{
	const struct histogram *histogram = &path->histogram;
	double calls = 0, sum = 0, squares = 0, error;

	for (size_t bin = 0; bin < histogram->count; bin++) {
		double weight = histogram->bins[bin].calls * scale,
		       nanos = (double)histogram->bins[bin].nanos;

		calls += weight;
		sum += weight * nanos;
		squares += weight * nanos * nanos;
	}
	if (calls < 1.5)
		return (struct uncertainty){ 0 };
	error = (double)path->values[METRIC_ERROR] * scale / calls;
	return (struct uncertainty){ fmax(0, squares - sum * sum / calls) / (calls - 1) / calls +
					     error * error,
				     calls - 1 };
}

/* The statistic is a ratio of two sums, time over calls. Its variance comes from the residuals. */
struct uncertainty spread_of(const struct spread *spread, const struct profile *merged,
			     uint32_t index)
{
	const struct moments *moments = index < spread->capacity ? &spread->by_path[index] : NULL;
	quantity ratio, residuals;

	if (!moments || moments->windows < 2)
		return spread->statistic == STATISTIC_MEAN
			       ? between_calls(&merged->paths[index], (double)merged->divisor)
			       : (struct uncertainty){ 0 };
	ratio = moments->nanos / moments->calls;
	residuals = moments->nanos_squared - 2 * ratio * moments->product +
		    ratio * ratio * moments->calls_squared;
	return (struct uncertainty){
		(double)(fmaxl(0, residuals) / (moments->calls * moments->calls)) *
			moments->windows / (moments->windows - 1),
		moments->windows - 1,
	};
}

void spread_release(struct spread *spread)
{
	free(spread->by_path);
	spread->by_path = NULL;
	spread->capacity = 0;
}

/*
 * Integrates the tail numerically. Substituting t = sqrt(freedom) / tan(angle) makes the range
 * finite, and the density proportional to sin(angle)^(freedom - 1).
 */
double student_quantile(double tail, int freedom)
{
	const double step = M_PI_2 / INTEGRATION_STEPS;
	double whole = sqrt(M_PI) * exp(lgamma(freedom / 2.0) - lgamma((freedom + 1) / 2.0));
	double wanted = tail * whole;

	for (int index = 0; index < INTEGRATION_STEPS; index++) {
		double piece = pow(sin((index + 0.5) * step), freedom - 1) * step;

		if (piece >= wanted)
			return sqrt(freedom) / tan((index + wanted / piece) * step);
		wanted -= piece;
	}
	return 0;
}
