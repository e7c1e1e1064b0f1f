/* SPDX-License-Identifier: MIT */
/*
 * Gives times to the stack frames of --stacks. A frame is a path below the span that was open when
 * it was sampled, and its time is taken out of that span's exclusive time.
 */
#ifndef SPANBPF_PROFILE_FRAMES_H
#define SPANBPF_PROFILE_FRAMES_H

#include "profile/profile.h"

/*
 * `by_path` has what the samples stand for whose innermost frame each path is. Call this after the
 * window's other paths have their final times. If a span's samples represent more than its
 * exclusive time, they are scaled down to fit. Paths at `open_depth` or above, such as the root and
 * the threads of --per-thread, have no measured time, so they grow by their frames' time instead.
 */
int frames_finish(struct profile *profile, const struct amounts *by_path, uint32_t open_depth,
		  struct error *error);
/*
 * Moves each span's exact counts of allocations down to the frames that sampled allocations were
 * made in, in proportion to what those stand for. Call this while the counts are still each path's
 * own. The root's counts are those outside every span.
 */
int frames_share_allocations(struct profile *profile, const struct amounts *by_path,
			     struct error *error);

#endif
