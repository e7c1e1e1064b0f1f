/* SPDX-License-Identifier: MIT */
/*
 * A histogram of call durations, as sorted pairs of a duration and a number of calls. Durations are
 * rounded to six significant bits of nanoseconds. That grid is the same on every machine, so any
 * two histograms can be merged.
 */
#ifndef SPANBPF_PROFILE_HISTOGRAM_H
#define SPANBPF_PROFILE_HISTOGRAM_H

#include "base/quantity.h"

#include <stddef.h>

struct histogram_bin {
	uint64_t nanos;
	double calls;
};

/* All zeros is an empty histogram. */
struct histogram {
	struct histogram_bin *bins;
	size_t count, capacity;
};

/* Rounds a duration to the grid. */
uint64_t histogram_grid(quantity nanos);
int histogram_add(struct histogram *histogram, quantity nanos, double calls, struct error *error);
int histogram_merge(struct histogram *into, const struct histogram *from, struct error *error);
/*
 * The shortest duration that `per_mille` of the calls did not exceed, or 0 for an empty histogram.
 */
uint64_t histogram_percentile(const struct histogram *histogram, double per_mille);
void histogram_release(struct histogram *histogram);

#endif
