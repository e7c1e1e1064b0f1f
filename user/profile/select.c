/* SPDX-License-Identifier: MIT */
#include "profile/select.h"

#include "profile/lookup.h"
#include "profile/weight.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum role {
	ROLE_OUTSIDE, /* not matched by --focus, though a descendant may be */
	ROLE_KEPT,
	ROLE_PRUNED,
	ROLE_PRUNED_OUTERMOST,
	ROLE_GONE, /* dropped, as is everything below a pruned path */
};

struct fate {
	enum role role;
	uint32_t destination;
};

bool selection_is_empty(const struct selection *selection)
{
	return !selection->focus.count && !selection->ignore.count && !selection->max_depth &&
	       selection->min_percent <= 0;
}

bool selection_matches(const struct profile *profile, uint32_t index, const char *pattern)
{
	return lookup_match(profile, index, pattern) != MATCH_NONE ||
	       fnmatch(pattern, profile->paths[index].name, 0) == 0 ||
	       strcmp(pattern, profile->paths[index].title) == 0;
}

static bool matches_any(const struct profile *profile, uint32_t index,
			const struct text_list *patterns)
{
	for (size_t item = 0; item < patterns->count; item++)
		if (selection_matches(profile, index, patterns->items[item]))
			return true;
	return false;
}

int selection_check(const struct selection *selection, const struct profile *profile,
		    struct error *error)
{
	if (metrics[selection->metric].option &&
	    !(profile->metrics & METRIC_BIT(selection->metric)))
		return error_set(error, "the profile has no %s; collect it with %s",
				 metrics[selection->metric].json_name,
				 metrics[selection->metric].option);
	for (size_t item = 0; item < selection->focus.count; item++) {
		uint32_t index = 1;

		while (index < profile->path_count &&
		       !selection_matches(profile, index, selection->focus.items[item]))
			index++;
		if (index == profile->path_count)
			return lookup_suggest(profile, selection->focus.items[item], error);
	}
	return 0;
}

uint32_t pruning_move(const struct pruning *pruning, uint32_t index, struct path *values)
{
	const struct fate *fate = &pruning->fates[index];
	bool outermost = fate->role == ROLE_PRUNED_OUTERMOST;
	quantity net = values->values[METRIC_NET];

	if (!outermost && fate->role != ROLE_PRUNED)
		return fate->destination;
	/* The parent's inclusive columns already contain this path's values. */
	values->optional = outermost ? values->optional : NULL;
	path_zero(values, outermost ? ~(METRICS_TIMES | METRICS_OPTIONAL) : ~0U);
	values->values[METRIC_EXCLUSIVE] = net;
	values->histogram.count = 0;
	values->notes = NULL;
	values->lines = NULL;
	return fate->destination;
}

uint32_t pruning_kept_as(const struct pruning *pruning, uint32_t index)
{
	return pruning->fates[index].role == ROLE_KEPT ? pruning->fates[index].destination : 0;
}

static int decide(struct pruning *pruning, const struct profile *profile, uint32_t index,
		  bool prune, struct error *error)
{
	const struct path *path = &profile->paths[index];
	struct fate *fate = &pruning->fates[index];
	uint32_t parent = pruning->fates[path->parent].destination;
	struct path_identity pruned = { SELECT_PRUNED, strlen(SELECT_PRUNED), PATH_SPAN, NULL,
					NULL };

	/* No sum includes a record's time, so its parent gets nothing. */
	if (prune && path->kind == PATH_RECORD) {
		fate->role = ROLE_GONE;
		return 0;
	}
	fate->role = !prune ? ROLE_KEPT : parent ? ROLE_PRUNED : ROLE_PRUNED_OUTERMOST;
	fate->destination = fate->role == ROLE_PRUNED
				    ? parent
				    : profile_child_as(pruning->result, parent,
						       prune ? pruned : path_identity(path), error);
	return fate->destination ? 0 : -1;
}

/* If `small` is not NULL, it says for each path whether the path is under min_percent. */
static int build(struct pruning *pruning, const struct selection *selection,
		 const struct profile *profile, const bool *small, struct error *error)
{
	pruning->result = profile_new(error);
	pruning->fates = calloc(profile->path_count, sizeof(struct fate));
	if (!pruning->result || !pruning->fates)
		return error_no_memory(error);
	pruning->fates[0].role = selection->focus.count ? ROLE_OUTSIDE : ROLE_KEPT;
	for (uint32_t index = 1; index < profile->path_count; index++) {
		const struct fate *above = &pruning->fates[profile->paths[index].parent];
		struct path values = profile->paths[index];
		uint32_t destination;
		bool prune;

		if (above->role != ROLE_OUTSIDE && above->role != ROLE_KEPT) {
			pruning->fates[index].role = ROLE_GONE;
			continue;
		}
		prune = matches_any(profile, index, &selection->ignore);
		if (above->role == ROLE_OUTSIDE &&
		    !matches_any(profile, index, &selection->focus)) {
			pruning->fates[index].role = prune ? ROLE_GONE : ROLE_OUTSIDE;
			continue;
		}
		prune |= (small && small[index]) ||
			 (selection->max_depth &&
			  pruning->result->paths[above->destination].depth >= selection->max_depth);
		if (decide(pruning, profile, index, prune, error))
			return -1;
		destination = pruning_move(pruning, index, &values);
		if (destination && path_add(&pruning->result->paths[destination], &values, error))
			return -1;
	}
	return profile_copy_metadata(pruning->result, profile, error);
}

/* Percentages are taken after the other options have pruned, since --focus can merge paths. */
static int find_small(const struct pruning *first, const struct selection *selection,
		      size_t path_count, bool *small, struct error *error)
{
	struct weights weights;

	if (weights_build(&weights, first->result, selection->metric, WEIGHT_BY_NAME, false, error))
		return -1;
	for (size_t index = 1; index < path_count; index++) {
		uint32_t destination = first->fates[index].destination;
		const struct path *path = &first->result->paths[destination];
		bool by_total = path->kind == PATH_RECORD &&
				(METRICS_TIMES & METRIC_BIT(selection->metric));

		small[index] = first->fates[index].role == ROLE_KEPT &&
			       100 * (by_total ? path->values[METRIC_TOTAL]
					       : weights.inclusive[destination]) <
				       selection->min_percent * weights.inclusive[0];
	}
	weights_release(&weights);
	return 0;
}

int pruning_build(struct pruning *pruning, const struct selection *selection,
		  const struct profile *profile, struct error *error)
{
	bool *small;
	int result = build(pruning, selection, profile, NULL, error);

	if (result || selection->min_percent <= 0)
		return result;
	small = calloc(profile->path_count, sizeof(*small));
	result = small ? find_small(pruning, selection, profile->path_count, small, error)
		       : error_no_memory(error);
	pruning_release(pruning);
	if (result == 0)
		result = build(pruning, selection, profile, small, error);
	free(small);
	return result;
}

void pruning_release(struct pruning *pruning)
{
	profile_free(pruning->result);
	free(pruning->fates);
	*pruning = (struct pruning){ 0 };
}
