/* SPDX-License-Identifier: MIT */
/*
 * The series that Prometheus gets for each path: a histogram, and one for each column of the tree.
 */
#ifndef SPANBPF_NET_METRICS_COLUMNS_H
#define SPANBPF_NET_METRICS_COLUMNS_H

#include "profile/metric.h"

#include <stddef.h>

#define SERIES_BOUNDS 27
#define SERIES_HISTOGRAM METRIC_BIT(METRIC_TOTAL)

/* The upper bounds of the histogram's buckets. */
extern const struct series_bound {
	uint64_t nanos;
	const char *label;
} series_bounds[SERIES_BOUNDS];

/* A row with no help belongs to the same family as the row above it. */
extern const struct series_column {
	enum metric metric;
	const char *name, *label, *help;
} series_columns[];
extern const size_t series_column_count;

/* Returns how many series a path has, given the METRIC_BIT of each of its columns. */
size_t series_count_of(unsigned int columns);

#endif
