/* SPDX-License-Identifier: MIT */
/* Lists a tree's paths in the order in which they are shown: each path, then its descendants. */
#ifndef SPANBPF_PROFILE_WALK_H
#define SPANBPF_PROFILE_WALK_H

#include "profile/profile.h"

/* The paths that are not hidden, without the root. */
struct walk {
	uint32_t *order;
	size_t count;
};

/*
 * Siblings are sorted by `weights[path]`, greatest first, and then by name. `weights` may be NULL.
 */
int walk_build(struct walk *walk, const struct profile *profile, const quantity *weights,
	       struct error *error);
/* Like walk_build, with one column as the weights. */
int walk_build_by(struct walk *walk, const struct profile *profile, enum metric metric,
		  struct error *error);
void walk_release(struct walk *walk);

/* Fills `line` with the paths from the outermost down to `index`; returns how many. */
size_t walk_ancestry(const struct profile *profile, uint32_t index,
		     uint32_t line[PROFILE_DEPTH_MAX]);

#endif
