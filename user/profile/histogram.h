/* SPDX-License-Identifier: MIT */
/*
 * Durations of calls, as sorted pairs of a duration and its calls. Durations are rounded to six
 * significant bits, a grid that is the same on every machine, so any two histograms merge.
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

uint64_t histogram_grid(quantity nanos);
int histogram_add(struct histogram *histogram, quantity nanos, double calls, struct error *error);
int histogram_merge(struct histogram *into, const struct histogram *from, struct error *error);
/* The least duration that at least `per_mille` of the calls did not exceed; 0 if it is empty. */
uint64_t histogram_percentile(const struct histogram *histogram, double per_mille);
void histogram_release(struct histogram *histogram);

#endif
