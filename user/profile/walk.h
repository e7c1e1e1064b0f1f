/* SPDX-License-Identifier: MIT */
/* The order in which a tree is shown: each path, then all that is below it. */
#ifndef SPANBPF_PROFILE_WALK_H
#define SPANBPF_PROFILE_WALK_H

#include "profile/profile.h"

/* The paths that are not hidden, without the root. */
struct walk {
	uint32_t *order;
	size_t count;
};

/* Siblings go by `weights[path]`, greatest first, and then by name. NULL weights: by name. */
int walk_build(struct walk *walk, const struct profile *profile, const quantity *weights,
	       struct error *error);
/* Siblings go by one metric. */
int walk_build_by(struct walk *walk, const struct profile *profile, enum metric metric,
		  struct error *error);
void walk_release(struct walk *walk);

/* Fills `line` with the paths from the outermost down to `index`; returns how many. */
size_t walk_ancestry(const struct profile *profile, uint32_t index,
		     uint32_t line[PROFILE_DEPTH_MAX]);

#endif
