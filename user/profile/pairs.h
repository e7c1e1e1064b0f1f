/* SPDX-License-Identifier: MIT */
/*
 * Compares two sides run by run. Runs that were made in turn met the same machine, so the ratio
 * within a pair varies much less than either side does.
 */
#ifndef SPANBPF_PROFILE_PAIRS_H
#define SPANBPF_PROFILE_PAIRS_H

#include "profile/spread.h"

#define PAIRS_MIN 10

struct paired_change {
	double log_ratio; /* of new to old */
	struct uncertainty uncertainty;
};

/* Returns false if the sides differ in their number of runs, or too few pairs have the path. */
bool pairs_compare(const struct spread *old, uint32_t old_index, const struct spread *new,
		   uint32_t new_index, struct paired_change *change);

#endif
