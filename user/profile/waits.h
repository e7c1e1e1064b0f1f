/* SPDX-License-Identifier: MIT */
/*
 * Removes the time of SPANBPF_WAIT spans from a tree, since a thread that waits for work is not
 * slow.
 */
#ifndef SPANBPF_PROFILE_WAITS_H
#define SPANBPF_PROFILE_WAITS_H

#include "profile/profile.h"

/* True if the path is a wait, or a system call or stack frame that belongs directly to a wait. */
bool waits_includes(const struct profile *profile, uint32_t index);

/*
 * Removes the time of every path that waits_includes, and adds it to `waits_nanos`. Spans inside a
 * wait keep their time. The percentiles of the spans around a wait stay as they were measured.
 */
int waits_leave_out(struct profile *profile, struct error *error);

#endif
