/* SPDX-License-Identifier: MIT */
/* Compares two profiles by path, and tells a change in a statistic from noise. */
#ifndef SPANBPF_PROFILE_COMPARE_H
#define SPANBPF_PROFILE_COMPARE_H

#include "profile/spread.h"

enum side {
	OLD,
	NEW,
	SIDES
};

enum verdict {
	VERDICT_SAME,	/* the difference is within the noise */
	VERDICT_SLOWER, /* the statistic rose */
	VERDICT_FASTER,
	VERDICT_ADDED,
	VERDICT_REMOVED,
	VERDICT_UNKNOWN, /* one side has no call that ended, or no histogram */
	VERDICTS
};

extern const char *const verdict_names[VERDICTS];

struct change {
	double values[SIDES]; /* the statistic on each side; NAN if that side has none */
	double percent;	      /* NAN unless both sides have the statistic */
	double noise_percent;
	enum verdict verdict;
	bool regression; /* slower, and by more than the threshold */
};

struct comparison {
	/* Both sides have the same paths at the same indexes, and hide the same paths. */
	struct profile *sides[SIDES];
	struct change *changes; /* by path */
	struct statistic statistic;
	bool is_per_run; /* the statistic is a sum over the runs, to be divided by their number */
	double threshold_percent; /* negative if no threshold was given */
	size_t runs[SIDES], compared, regressions;
};

/* Set `statistic`, `is_per_run` and `threshold_percent` first. Call comparison_release even on
 * failure. */
int comparison_build(struct comparison *comparison, struct profile *const profiles[SIDES],
		     const struct spread spreads[SIDES], double min_percent, struct error *error);
void comparison_release(struct comparison *comparison);

/* The change from `old` to `new` in percent, or NAN if `old` is not above 0. */
double percent_change(quantity old, quantity new);

#endif
