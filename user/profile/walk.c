/* SPDX-License-Identifier: MIT */
#include "profile/walk.h"

#include <stdlib.h>
#include <string.h>

struct ranking {
	const struct profile *profile;
	const quantity *weights;
};

/* Sorts in reverse order of display, because the siblings are then popped from a stack. */
static int compare_siblings(const void *first, const void *second, void *context)
{
	const struct ranking *ranking = context;
	uint32_t left = *(const uint32_t *)first, right = *(const uint32_t *)second;

	if (ranking->weights && ranking->weights[left] != ranking->weights[right])
		return ranking->weights[left] < ranking->weights[right] ? -1 : 1;
	return strcmp(ranking->profile->paths[right].title, ranking->profile->paths[left].title);
}

int walk_build(struct walk *walk, const struct profile *profile, const quantity *weights,
	       struct error *error)
{
	struct ranking ranking = { profile, weights };
	uint32_t *waiting = calloc(profile->path_count, sizeof(*waiting));
	size_t waiting_count = 1;

	*walk = (struct walk){ .order = calloc(profile->path_count, sizeof(*walk->order)) };
	if (!waiting || !walk->order) {
		free(waiting);
		walk_release(walk);
		return error_no_memory(error);
	}
	while (waiting_count) {
		uint32_t index = waiting[--waiting_count];
		size_t first = waiting_count;

		if (index)
			walk->order[walk->count++] = index;
		profile_for_each_child(child, profile, index)
			if (!profile->paths[child].hidden)
				waiting[waiting_count++] = child;
		qsort_r(waiting + first, waiting_count - first, sizeof(*waiting), compare_siblings,
			&ranking);
	}
	free(waiting);
	return 0;
}

int walk_build_by(struct walk *walk, const struct profile *profile, enum metric metric,
		  struct error *error)
{
	quantity *weights = calloc(profile->path_count, sizeof(*weights));
	int result;

	*walk = (struct walk){ 0 };
	if (!weights)
		return error_no_memory(error);
	for (size_t index = 0; index < profile->path_count; index++)
		weights[index] = path_value(&profile->paths[index], metric);
	result = walk_build(walk, profile, weights, error);
	free(weights);
	return result;
}

void walk_release(struct walk *walk)
{
	free(walk->order);
	*walk = (struct walk){ 0 };
}

size_t walk_ancestry(const struct profile *profile, uint32_t index,
		     uint32_t line[PROFILE_DEPTH_MAX])
{
	size_t depth = profile->paths[index].depth;

	for (; index; index = profile->paths[index].parent)
		line[profile->paths[index].depth - 1] = index;
	return depth;
}
