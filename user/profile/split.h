/* SPDX-License-Identifier: MIT */
/* Between each path's own amounts and those that include its children's. */
#ifndef SPANBPF_PROFILE_SPLIT_H
#define SPANBPF_PROFILE_SPLIT_H

#include "profile/profile.h"

/* Time off a CPU that did not fit in its path's total, and waits for the next window. */
struct split_carry {
	double blocked_nanos, run_queue_nanos;
};

/*
 * Finishes the optional columns and what blocked each path, which are collected as its own.
 * With the scheduler's columns, a path's time on a CPU is what is
 * left of its total, so the three parts add up to it.
 */
int split_finish(struct profile *profile, struct split_carry *carries_by_path, struct error *error);

/* Leaves each path only its own share of what includes children. That may be below zero. */
int split_to_own(struct profile *profile, struct error *error);
/* The reverse. */
int split_to_inclusive(struct profile *profile, struct error *error);

#endif
