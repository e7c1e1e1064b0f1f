/* SPDX-License-Identifier: MIT */
/* Converts between a path's own amounts and its inclusive amounts, which add its descendants'. */
#ifndef SPANBPF_PROFILE_SPLIT_H
#define SPANBPF_PROFILE_SPLIT_H

#include "profile/profile.h"

/* Time from the kernel that did not fit in its path's total, and is carried into the next window.
 */
struct split_carry {
	double blocked_nanos, run_queue_nanos, syscall_nanos;
};

/* Cuts the leaves of system calls to fit in the totals of their spans. */
void split_fit_syscalls(struct profile *profile, struct split_carry *carries_by_path);

/*
 * The optional columns and the blame are collected as each path's own amounts. This makes them
 * inclusive. With the scheduler's columns, it also sets the time on a CPU to the total minus the
 * time blocked and the time waiting for a CPU.
 */
int split_finish(struct profile *profile, struct split_carry *carries_by_path, struct error *error);

/* Subtracts the children's values from each inclusive column. A result may be negative. */
int split_to_own(struct profile *profile, struct error *error);
/* Undoes split_to_own. Negative own amounts become 0, unless the column allows them. */
int split_to_inclusive(struct profile *profile, struct error *error);

#endif
