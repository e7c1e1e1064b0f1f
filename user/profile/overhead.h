/* SPDX-License-Identifier: MIT */
/* Takes the profiler's own cost out of a window's times. */
#ifndef SPANBPF_PROFILE_OVERHEAD_H
#define SPANBPF_PROFILE_OVERHEAD_H

#include "profile/profile.h"

/* A call costs `wide_nanos` if its parent has more children than this, and else `narrow_nanos`. */
#define OVERHEAD_NARROW_CHILDREN 4

/*
 * Works out net and exclusive times from the totals, the counts and the profile's calibration.
 * `measured_nanos[path]` is the runtime's own work directly inside that path, as the runtime timed
 * it.
 *
 * Afterwards the times are integers, 0 <= exclusive <= net <= total, and each path's net time is
 * its exclusive time plus its children's net times.
 */
int overhead_subtract(struct profile *profile, const double *measured_nanos, struct error *error);

/* True if so much of the path's time was the profiler's that its net time is only rough. */
bool overhead_is_high(const struct path *path);

#endif
