/* SPDX-License-Identifier: MIT */
/*
 * Gives times to the stack frames of --stacks. A frame is a path below the span that was open when
 * it was sampled, and its time is taken out of that span's exclusive time.
 */
#ifndef SPANBPF_PROFILE_FRAMES_H
#define SPANBPF_PROFILE_FRAMES_H

#include "profile/profile.h"

/* The time that is represented by the samples whose innermost frame this is. */
struct frame_time {
	double running_nanos, blocked_nanos;
};

/*
 * Call this after the window's other paths have their final times. If a span's samples represent
 * more than its exclusive time, they are scaled down to fit. Paths at `open_depth` or above, such
 * as the root and the threads of --per-thread, have no measured time, so they grow by their frames'
 * time instead.
 */
int frames_finish(struct profile *profile, const struct frame_time *by_path, uint32_t open_depth,
		  struct error *error);

#endif
