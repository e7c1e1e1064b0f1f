/* SPDX-License-Identifier: MIT */
#include "profile/weight.h"

#include <stdlib.h>

static quantity self_of(const struct profile *profile, uint32_t index, enum metric metric)
{
	quantity self = path_value(&profile->paths[index],
				   metric == METRIC_NET ? METRIC_EXCLUSIVE : metric);

	if (metric != METRIC_NET && (METRICS_INCLUSIVE & METRIC_BIT(metric))) {
		if (profile->paths[index].kind == PATH_RECORD)
			return 0;
		profile_for_each_child(child, profile, index)
			if (!profile->paths[child].hidden &&
			    profile->paths[child].kind != PATH_RECORD)
				self -= path_value(&profile->paths[child], metric);
	}
	return self > 0 && !profile->paths[index].hidden ? self : 0;
}

int weights_build(struct weights *weights, const struct profile *profile, enum metric metric,
		  enum weight_order order, bool whole, struct error *error)
{
	*weights = (struct weights){
		.self = calloc(profile->path_count, sizeof(quantity)),
		.inclusive = calloc(profile->path_count, sizeof(quantity)),
	};
	if (!weights->self || !weights->inclusive) {
		weights_release(weights);
		return error_no_memory(error);
	}
	for (uint32_t index = (uint32_t)profile->path_count - 1; index > 0; index--) {
		quantity self = self_of(profile, index, metric);

		weights->self[index] = whole ? quantity_round(self) : self;
		weights->inclusive[index] += weights->self[index];
		weights->inclusive[profile->paths[index].parent] += weights->inclusive[index];
	}
	if (walk_build(&weights->walk, profile, order == WEIGHT_BY_SIZE ? weights->inclusive : NULL,
		       error) == 0)
		return 0;
	weights_release(weights);
	return -1;
}

void weights_release(struct weights *weights)
{
	free(weights->self);
	free(weights->inclusive);
	walk_release(&weights->walk);
	*weights = (struct weights){ 0 };
}

int weight_set_build(struct weight_set *set, const struct profile *profile, enum metric wanted,
		     struct error *error)
{
	*set = (struct weight_set){
		.metrics = { wanted == METRIC_TOTAL ? METRIC_TOTAL : METRIC_NET }, .count = 1
	};
	for (int metric = METRIC_FIRST_OPTIONAL; metric < METRIC_KINDS; metric++)
		if (profile->metrics & METRIC_BIT(metric))
			set->metrics[set->count++] = metric;
	for (size_t index = 0; index < set->count; index++)
		if (weights_build(&set->weights[index], profile, set->metrics[index],
				  WEIGHT_BY_NAME, true, error))
			return -1;
	return 0;
}

void weight_set_release(struct weight_set *set)
{
	while (set->count)
		weights_release(&set->weights[--set->count]);
}
