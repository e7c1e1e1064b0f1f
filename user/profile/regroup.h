/* SPDX-License-Identifier: MIT */
/* Filters and groups a tree by label. A span's time, less its children's, goes by its labels. */
#ifndef SPANBPF_PROFILE_REGROUP_H
#define SPANBPF_PROFILE_REGROUP_H

#include "base/array.h"
#include "profile/profile.h"

struct grouping {
	/* KEY=GLOB. A span must match one of those of each key. */
	struct text_list filters;
	struct text_list keys; /* each gives a level of paths above the spans */
	bool drop_labels;      /* as `keys` does too, for other keys */
};

bool grouping_is_empty(const struct grouping *grouping);

/*
 * A new profile, or NULL. Spans that are only the way to chosen ones have their time, and no calls.
 * `profile` is as it was afterwards, apart from rounding.
 */
struct profile *regroup(struct profile *profile, const struct grouping *grouping,
			struct error *error);

#endif
