/* SPDX-License-Identifier: MIT */
/* Gives sampled frames their times, out of the exclusive time of the path that they hang from. */
#ifndef SPANBPF_PROFILE_FRAMES_H
#define SPANBPF_PROFILE_FRAMES_H

#include "profile/profile.h"

/* What the samples that ended in a frame stand for. */
struct frame_time {
	double running_nanos, blocked_nanos;
};

/*
 * For a window whose other paths are finished. Where samples stand for more than their path has,
 * they are scaled down. Paths no deeper than `open_depth` have no time of their own, and grow.
 */
int frames_finish(struct profile *profile, const struct frame_time *by_path, uint32_t open_depth,
		  struct error *error);

#endif
