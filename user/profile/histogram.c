/* SPDX-License-Identifier: MIT */
#include "profile/histogram.h"

#include "base/array.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define GRID_BITS 6
#define GRID_NANOS_MAX (1ULL << 62)

uint64_t histogram_grid(quantity nanos)
{
	uint64_t whole = nanos >= GRID_NANOS_MAX ? GRID_NANOS_MAX
			 : nanos > 0		 ? (uint64_t)llrintl(nanos)
						 : 0;
	int dropped = 64 - __builtin_clzll(whole | 1) - GRID_BITS;

	if (dropped <= 0)
		return whole;
	return (whole + (1ULL << (dropped - 1))) >> dropped << dropped;
}

static int add_on_grid(struct histogram *histogram, struct histogram_bin bin, struct error *error)
{
	size_t high = histogram->count;
	/* Bins mostly come in order. */
	size_t low = high && histogram->bins[high - 1].nanos < bin.nanos ? high : 0;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (histogram->bins[middle].nanos < bin.nanos)
			low = middle + 1;
		else
			high = middle;
	}
	if (low < histogram->count && histogram->bins[low].nanos == bin.nanos) {
		histogram->bins[low].calls += bin.calls;
		return 0;
	}
	if (array_reserve(histogram->bins, histogram->capacity, histogram->count + 1, error))
		return -1;
	if (low < histogram->count)
		memmove(&histogram->bins[low + 1], &histogram->bins[low],
			(histogram->count - low) * sizeof(bin));
	histogram->count++;
	histogram->bins[low] = bin;
	return 0;
}

int histogram_add(struct histogram *histogram, quantity nanos, double calls, struct error *error)
{
	return calls > 0
		       ? add_on_grid(histogram,
				     (struct histogram_bin){ histogram_grid(nanos), calls }, error)
		       : 0;
}

int histogram_merge(struct histogram *into, const struct histogram *from, struct error *error)
{
	size_t next = 0;

	if (!into->count && array_reserve(into->bins, into->capacity, from->count, error))
		return -1;
	for (const struct histogram_bin *bin = from->bins; bin && bin < from->bins + from->count;
	     bin++) {
		while (next < into->count && into->bins[next].nanos < bin->nanos)
			next++;
		if (next < into->count && into->bins[next].nanos == bin->nanos)
			into->bins[next].calls += bin->calls;
		else if (add_on_grid(into, *bin, error))
			return -1;
	}
	return 0;
}

uint64_t histogram_percentile(const struct histogram *histogram, double per_mille)
{
	quantity all = 0, below = 0;

	for (size_t bin = 0; bin < histogram->count; bin++)
		all += histogram->bins[bin].calls;
	for (size_t bin = 0; bin < histogram->count; bin++) {
		below += histogram->bins[bin].calls;
		/* The margin keeps rounding errors in scaled counts from breaking an exact tie. */
		if (below * 1000 >= all * per_mille * (1 - 1e-13L))
			return histogram->bins[bin].nanos;
	}
	return 0;
}

void histogram_release(struct histogram *histogram)
{
	free(histogram->bins);
	*histogram = (struct histogram){ 0 };
}
