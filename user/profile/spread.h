/* SPDX-License-Identifier: MIT */
/*
 * Measures how much each path's time for one call varies from window to window. `diff` uses this to
 * tell a change from noise.
 */
#ifndef SPANBPF_PROFILE_SPREAD_H
#define SPANBPF_PROFILE_SPREAD_H

#include "profile/profile.h"

/* A statistic is either STATISTIC_MEAN or an enum percentile. */
#define STATISTIC_MEAN (-1)

const char *statistic_name(int statistic);
/* The statistic's value for the path, in nanoseconds; NAN if the path has no such figure. */
double statistic_of(const struct path *path, int statistic);

/* Start with all zeros, and set `statistic`. */
struct spread {
	int statistic;
	struct moments *by_path; /* indexed by the paths of the merged profile */
	size_t capacity;
};

struct uncertainty {
	double variance; /* of the statistic, in square nanoseconds */
	double freedom;	 /* degrees of freedom; 0 if the variance is unknown */
};

/* `sum_indexes` is the array that merger_add returned for this window. */
int spread_add(struct spread *spread, const struct profile *window, const uint32_t *sum_indexes,
	       struct error *error);
/*
 * With fewer than two windows, the uncertainty of the mean is estimated from the variation between
 * calls, which often makes it too low. The uncertainty of a percentile is then unknown.
 */
struct uncertainty spread_of(const struct spread *spread, const struct profile *merged,
			     uint32_t index);
void spread_release(struct spread *spread);

/* Returns the value that Student's t distribution exceeds with probability `tail`. */
double student_quantile(double tail, int freedom);

#endif
