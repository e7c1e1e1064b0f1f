/* SPDX-License-Identifier: MIT */
#include "format/export/pprof_types.h"

#include <math.h>

#define FAMILY_BIT(family) (1U << (family))

enum pprof_family pprof_family_of(enum metric metric)
{
	if (METRIC_BIT(metric) & METRICS_ALLOC)
		return PPROF_MEMORY;
	return metric == METRIC_ON_CPU || metric == METRIC_CPU_CLOCK || metric == METRIC_SAMPLES
		       ? PPROF_CPU
		       : PPROF_WALL;
}

/* Returns NULL if the profile lacks the column. */
static const quantity *self_of(const struct sample_types *types, enum metric metric)
{
	for (size_t index = 1; index < types->set.count; index++)
		if (types->set.metrics[index] == metric)
			return types->set.weights[index].self;
	return NULL;
}

static void add(struct sample_types *types, const char *name, enum metric metric,
		const quantity *self, unsigned int families)
{
	if (self)
		types->items[types->count++] = (struct sample_type){ name, metric, self, families };
}

/* Without --sched only running threads are sampled, so a frame's time is CPU time. */
static const quantity *find_cpu(struct sample_types *types, const struct profile *profile)
{
	if (self_of(types, METRIC_ON_CPU))
		return self_of(types, METRIC_ON_CPU);
	if (!self_of(types, METRIC_SAMPLES))
		return self_of(types, METRIC_CPU_CLOCK);
	for (size_t index = 1; index < profile->path_count; index++)
		if (profile->paths[index].kind == PATH_FRAME)
			types->sampled_cpu[index] = types->set.weights[0].self[index];
	return types->sampled_cpu;
}

/*
 * Runtimes and profiles before arena 3 have only the bytes in use. Their blocks are taken to be of
 * the mean size of the path's allocations.
 */
static const quantity *find_blocks(struct sample_types *types, const struct profile *profile)
{
	const quantity *bytes = self_of(types, METRIC_IN_USE);
	const quantity *blocks = self_of(types, METRIC_IN_USE_BLOCKS);
	const quantity *allocations = self_of(types, METRIC_ALLOCATIONS);
	const quantity *allocated = self_of(types, METRIC_ALLOCATED);

	for (size_t index = 1; bytes && index < profile->path_count; index++) {
		bool knows_size = allocations && allocated && allocated[index] > 0;

		if (blocks && blocks[index] > 0)
			types->blocks[index] = blocks[index];
		else if (bytes[index] > 0)
			types->blocks[index] = fmaxl(
				1, knows_size ? bytes[index] * allocations[index] / allocated[index]
					      : 0);
	}
	return bytes ? types->blocks : NULL;
}

int sample_types_build(struct sample_types *types, const struct profile *profile,
		       enum metric wanted, struct error *error)
{
	const unsigned int wall = FAMILY_BIT(PPROF_WALL), cpu = FAMILY_BIT(PPROF_CPU),
			   memory = FAMILY_BIT(PPROF_MEMORY);
	const struct weight_set *set = &types->set;

	*types =
		(struct sample_types){ .calls = calloc(profile->path_count, sizeof(quantity)),
				       .sampled_cpu = calloc(profile->path_count, sizeof(quantity)),
				       .blocks = calloc(profile->path_count, sizeof(quantity)) };
	if (!types->calls || !types->sampled_cpu || !types->blocks)
		return error_no_memory(error);
	if (weight_set_build(&types->set, profile, wanted, error))
		return -1;
	for (size_t index = 1; index < profile->path_count; index++)
		types->calls[index] = profile->paths[index].values[METRIC_COUNT];
	add(types, "calls", METRIC_COUNT, types->calls, wall);
	for (size_t index = 1; index < set->count; index++)
		if (set->metrics[index] != METRIC_IN_USE_BLOCKS)
			add(types, metrics[set->metrics[index]].json_name, set->metrics[index],
			    set->weights[index].self,
			    set->metrics[index] == METRIC_SAMPLES ? wall | cpu : wall);
	add(types, "cpu", METRIC_ON_CPU, find_cpu(types, profile), cpu);
	add(types, "alloc_objects", METRIC_ALLOCATIONS, self_of(types, METRIC_ALLOCATIONS), memory);
	add(types, "alloc_space", METRIC_ALLOCATED, self_of(types, METRIC_ALLOCATED), memory);
	add(types, "inuse_objects", METRIC_IN_USE_BLOCKS, find_blocks(types, profile), memory);
	add(types, "inuse_space", METRIC_IN_USE, self_of(types, METRIC_IN_USE), memory);
	add(types, "wall", set->metrics[0], set->weights[0].self, wall);
	return 0;
}

void sample_types_release(struct sample_types *types)
{
	weight_set_release(&types->set);
	free(types->calls);
	free(types->sampled_cpu);
	free(types->blocks);
}
