/* SPDX-License-Identifier: MIT */
/*
 * A path's calls by duration, in Prometheus's two kinds of buckets: the classic ones, whose bounds
 * are fixed, and the native ones, eight to each power of two.
 *
 * No call may be in a bucket whose bound is below its duration. Most calls are known only by their
 * bin in a window's histogram, so those are counted as the longest that the bin can hold.
 */
#ifndef SPANBPF_NET_METRICS_DURATIONS_H
#define SPANBPF_NET_METRICS_DURATIONS_H

#include "base/blob.h"
#include "net/metrics/columns.h"
#include "profile/profile.h"

/* The bound of native bucket N is 2 to the power of N / 2^NATIVE_SCHEMA, in seconds. */
#define NATIVE_SCHEMA 3

/* All zeros is an empty one. */
struct durations {
	double classic[SERIES_BOUNDS + 1]; /* not cumulative */
	struct blob *native; /* doubles, from bucket `first_native` on; a scrape may share it */
	int first_native;
	struct call exemplar; /* the slowest call since the last scrape; its start is 0 if there is
				 none */
	bool is_exemplar_shown;
};

int durations_add(struct durations *durations, const struct path *path, struct error *error);

/* Returns the first classic bucket that can hold the duration. */
size_t durations_classic_bucket(double nanos);

#endif
