/* SPDX-License-Identifier: MIT */
/* Waiting for work is not slowness. */
#ifndef SPANBPF_PROFILE_WAITS_H
#define SPANBPF_PROFILE_WAITS_H

#include "profile/profile.h"

/*
 * Takes the time of each wait and of its system calls out of the tree, and adds it to
 * `waits_nanos`. Spans inside a wait keep theirs, and percentiles above it stay as measured.
 */
int waits_leave_out(struct profile *profile, struct error *error);

#endif
