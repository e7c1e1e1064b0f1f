/* SPDX-License-Identifier: MIT */
/*
 * Measures how much each path's statistic varies from run to run, or from window to window within a
 * single run. `diff` uses this to tell a change from noise.
 */
#ifndef SPANBPF_PROFILE_SPREAD_H
#define SPANBPF_PROFILE_SPREAD_H

#include "profile/statistic.h"

#define PAIRS_MAX 1000

/* Start with all zeros, and set `statistic`. */
struct spread {
	struct statistic statistic;
	struct path_spread *by_path; /* indexed by the paths of the merged profile */
	size_t capacity;
	size_t runs;
	quantity *units_by_run; /* the calls of the span that -n names */
	size_t run_capacity;
	quantity units, units_squared;
	struct window last_window;
	int64_t last_pid;
};

struct uncertainty {
	double variance; /* of the statistic */
	double freedom;	 /* degrees of freedom; 0 if the variance is unknown */
	double runs;	 /* how many runs it was measured between; 0 if it comes from within one */
};

/*
 * `sum_indexes` is the array that merger_add returned for this window. `units` is the window's
 * calls of the span that -n names, or 0.
 */
int spread_add(struct spread *spread, const struct profile *window, const uint32_t *sum_indexes,
	       quantity units, struct error *error);
/*
 * With a single window, the uncertainty of the mean time is estimated from the variation between
 * calls, which often makes it too low. That of any other statistic is then unknown.
 */
struct uncertainty spread_of(const struct spread *spread, const struct profile *merged,
			     uint32_t index);
/* The statistic of one call in one of the first PAIRS_MAX runs; 0 if the path had no call there. */
double spread_in_run(const struct spread *spread, uint32_t index, size_t run);
void spread_release(struct spread *spread);

/* Returns the value that Student's t distribution exceeds with probability `tail`. */
double student_quantile(double tail, int freedom);

#endif
