/* SPDX-License-Identifier: MIT */
/* Takes the profiler's own cost out of a window's times. */
#ifndef SPANBPF_PROFILE_OVERHEAD_H
#define SPANBPF_PROFILE_OVERHEAD_H

#include "profile/profile.h"

/* A path with more children than this charges the wide cost for each of their calls. */
#define OVERHEAD_NARROW_CHILDREN 4

/*
 * Works out net and exclusive from total, count and the profile's calibration.
 * `measured_nanos[path]` is what the runtime timed of its own work directly inside that path.
 *
 * Afterwards the times are whole, 0 <= exclusive <= net <= total, and each net is its own
 * exclusive plus its children's net.
 */
int overhead_subtract(struct profile *profile, const double *measured_nanos, struct error *error);

/* True if so much of the path's time was the profiler's that its net time is only rough. */
bool overhead_is_high(const struct path *path);

#endif
