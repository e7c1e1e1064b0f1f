/* SPDX-License-Identifier: MIT */
#include "net/metrics/durations.h"

#include <math.h>

/* histogram_grid rounds by up to 1/64. A call is within 1/16 of its bin's middle, and 1/8 of its
 * mean. */
#define GRID_SLACK (1 + 1.0 / 63)
#define MIDDLE_SLACK (1 + 1.0 / 16)
#define MEAN_SLACK (1 + 1.0 / 8)

size_t durations_classic_bucket(double nanos)
{
	size_t low = 0, high = SERIES_BOUNDS;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (nanos > (double)series_bounds[middle].nanos)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Returns the bucket's count, in a blob that no scrape shares; or NULL. */
static double *native_bucket(struct durations *durations, int bucket, struct error *error)
{
	struct blob *old = durations->native, *next;
	int first = old ? durations->first_native : bucket;
	int end = first + (old ? (int)(old->size / sizeof(double)) : 0);

	/* Acquire: pairs with blob_drop, by which a scrape says that it has read the counts. */
	if (!old || bucket < first || bucket >= end ||
	    __atomic_load_n(&old->references, __ATOMIC_ACQUIRE) > 1) {
		int low = bucket < first ? bucket : first, high = bucket < end ? end : bucket + 1;

		next = blob_new((size_t)(high - low) * sizeof(double), error);
		if (!next)
			return NULL;
		memset(next->bytes, 0, next->size);
		if (old)
			memcpy((double *)next->bytes + (first - low), old->bytes, old->size);
		blob_drop(old);
		durations->native = next;
		durations->first_native = low;
	}
	return (double *)durations->native->bytes + (bucket - durations->first_native);
}

static int count(struct durations *durations, double nanos, double calls, struct error *error)
{
	double *native = native_bucket(
		durations, (int)ceil(log2(fmax(nanos, 1) / 1e9) * (1 << NATIVE_SCHEMA)), error);

	if (!native)
		return -1;
	*native += calls;
	durations->classic[durations_classic_bucket(nanos)] += calls;
	return 0;
}

static void choose_exemplar(struct durations *durations, const struct call *call)
{
	if (!durations->is_exemplar_shown &&
	    call->duration_nanos <= durations->exemplar.duration_nanos)
		return;
	durations->exemplar = *call;
	durations->is_exemplar_shown = false;
}

/* The window's slowest calls are known exactly, and the last of them is a bound on all the others.
 */
int durations_add(struct durations *durations, const struct path *path, struct error *error)
{
	const struct call_ranking *slowest = path->notes ? &path->notes->slowest : NULL;
	size_t known = slowest && !path->has_mean_bins ? slowest->count : 0, next = 0;
	double bound = INFINITY;

	if (slowest && slowest->count)
		choose_exemplar(durations, slowest->calls);
	for (size_t bin = path->histogram.count; bin-- > 0;) {
		double nanos = (double)path->histogram.bins[bin].nanos;
		double calls = path->histogram.bins[bin].calls;
		double slack = GRID_SLACK * (!path->has_mean_bins ? MIDDLE_SLACK
					     : calls > 1	  ? MEAN_SLACK
								  : 1);

		while (next < known && calls >= 1 &&
		       (double)slowest->calls[next].duration_nanos * slack >= nanos) {
			bound = (double)slowest->calls[next++].duration_nanos;
			calls--;
			if (count(durations, bound, 1, error))
				return -1;
		}
		if (calls > 0 && count(durations, fmin(bound, nanos * slack + 1), calls, error))
			return -1;
	}
	return 0;
}
