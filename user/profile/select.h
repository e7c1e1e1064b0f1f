/* SPDX-License-Identifier: MIT */
/*
 * Prunes a tree, for --focus, --ignore, --max-depth and --min-percent. A pruned path's time becomes
 * its parent's exclusive time, so the totals do not change. Pruned outermost paths have no parent,
 * and are gathered under SELECT_PRUNED.
 */
#ifndef SPANBPF_PROFILE_SELECT_H
#define SPANBPF_PROFILE_SELECT_H

#include "base/array.h"
#include "profile/profile.h"

#define SELECT_PRUNED "[pruned]"

/* Each pattern is a glob for a span's name, or a path, or the end of a path. */
struct selection {
	struct text_list focus; /* spans that match become the outermost, and the rest is dropped */
	struct text_list ignore;
	int64_t max_depth; /* 0 for no limit */
	double min_percent;
	enum metric metric; /* the column that min_percent applies to */
};

/* A pruned copy of a profile, and what became of each of the original's paths. */
struct pruning {
	struct profile *result;
	struct fate *fates;
};

bool selection_matches(const struct profile *profile, uint32_t index, const char *pattern);
bool selection_is_empty(const struct selection *selection);
/* Fails if the profile lacks the metric, or if a `focus` pattern matches no path. */
int selection_check(const struct selection *selection, const struct profile *profile,
		    struct error *error);

/* Call pruning_release even on failure. */
int pruning_build(struct pruning *pruning, const struct selection *selection,
		  const struct profile *profile, struct error *error);
void pruning_release(struct pruning *pruning);

/*
 * `values` belong to path `index` of the original profile. Rewrites them into the amounts that they
 * contribute to the pruned tree. Returns the path of that tree to add them to, or 0 if there is
 * none.
 */
uint32_t pruning_move(const struct pruning *pruning, uint32_t index, struct path *values);

/* Returns the index of the original's path in the pruned tree, or 0 if it has been pruned. */
uint32_t pruning_kept_as(const struct pruning *pruning, uint32_t index);

#endif
