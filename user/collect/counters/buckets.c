/* SPDX-License-Identifier: MIT */
#include "collect/counters/buckets.h"

#include <math.h>

/* The calls of one bucket are within an eighth of each other, so their mean stands for them. */
int buckets_add(struct accumulator *accumulator, uint32_t index, struct bucket_totals *shown,
		const struct bucket_totals *totals, struct error *error)
{
	struct path *path = &accumulator_window(accumulator)->paths[index];
	uint64_t calls = totals->calls - shown->calls;
	quantity mean_nanos;

	if (totals->calls <= shown->calls)
		return 0;
	mean_nanos = quantity_round((quantity)(totals->nanos - shown->nanos) / calls);
	*shown = *totals;
	if (!index)
		return 0;
	path->values[METRIC_COUNT] += calls;
	path->values[METRIC_KERNEL_COUNT] += accumulator_is_per_thread(accumulator) ? 0 : calls;
	path->values[METRIC_MAX] = fmaxl(path->values[METRIC_MAX], mean_nanos);
	path->has_mean_bins = true;
	return histogram_add(&path->histogram, mean_nanos, (double)calls, error);
}
