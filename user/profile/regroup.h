/* SPDX-License-Identifier: MIT */
/*
 * Filters and groups a tree by label, for --label, --group-by and --no-labels. A span's own labels
 * decide where its exclusive time goes.
 */
#ifndef SPANBPF_PROFILE_REGROUP_H
#define SPANBPF_PROFILE_REGROUP_H

#include "base/array.h"
#include "profile/profile.h"

struct grouping {
	/* Each is KEY=GLOB. For every key that is named, a span must match at least one filter. */
	struct text_list filters;
	struct text_list keys; /* each key adds a level of group paths above the spans */
	bool drop_labels;      /* merge paths that differ only in labels; `keys` implies it */
};

bool grouping_is_empty(const struct grouping *grouping);

/*
 * Returns a new profile, or NULL. A span that was not chosen, but is an ancestor of one that was,
 * appears with its chosen descendants' time and no calls. `profile` is changed during the call and
 * then restored, apart from rounding.
 */
struct profile *regroup(struct profile *profile, const struct grouping *grouping,
			struct error *error);

#endif
