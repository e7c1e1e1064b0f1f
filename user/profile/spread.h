/* SPDX-License-Identifier: MIT */
/* How much each path's time for one call varies from window to window. */
#ifndef SPANBPF_PROFILE_SPREAD_H
#define SPANBPF_PROFILE_SPREAD_H

#include "profile/profile.h"

/* A statistic is this, or an enum percentile. */
#define STATISTIC_MEAN (-1)

const char *statistic_name(int statistic);
/* Nanoseconds for one call; NAN if the path has no such figure. */
double statistic_of(const struct path *path, int statistic);

/* All zeros, with the statistic set, is a new one. */
struct spread {
	int statistic;
	struct moments *by_path; /* of the merged profile */
	size_t capacity;
};

struct uncertainty {
	double variance; /* of the statistic, in square nanoseconds */
	double freedom;	 /* its degrees of freedom; 0 if nothing is known of it */
};

/* `places` is as merger_add gives it. */
int spread_add(struct spread *spread, const struct profile *window, const uint32_t *places,
	       struct error *error);
/* With one window, the mean's comes from the spread between calls, which is often too low. */
struct uncertainty spread_of(const struct spread *spread, const struct profile *merged,
			     uint32_t index);
void spread_release(struct spread *spread);

/* What Student's t exceeds with probability `tail`. */
double student_quantile(double tail, int freedom);

#endif
