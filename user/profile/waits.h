/* SPDX-License-Identifier: MIT */
/* Waiting for work is not slowness. */
#ifndef SPANBPF_PROFILE_WAITS_H
#define SPANBPF_PROFILE_WAITS_H

#include "profile/profile.h"

/* Whether a path is a wait, or one of its own system calls or frames. */
bool waits_includes(const struct profile *profile, uint32_t index);

/*
 * Takes the time of each such path out of the tree, and adds it to
 * `waits_nanos`. Spans inside a wait keep theirs, and percentiles above it stay as measured.
 */
int waits_leave_out(struct profile *profile, struct error *error);

#endif
