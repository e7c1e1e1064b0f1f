/* SPDX-License-Identifier: MIT */
/* Finishes the columns that the kernel fills, which so far hold each path's own amounts. */
#ifndef SPANBPF_PROFILE_SPLIT_H
#define SPANBPF_PROFILE_SPLIT_H

#include "profile/profile.h"

/* Time off a CPU that did not fit in its path's total, and waits for the next window. */
struct split_carry {
	double blocked_nanos, run_queue_nanos;
};

/*
 * Adds children to their parents. With the scheduler's columns, a path's time on a CPU is what is
 * left of its total, so the three parts add up to it.
 */
void split_finish(struct profile *profile, struct split_carry *carries_by_path);

#endif
