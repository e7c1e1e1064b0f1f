/* SPDX-License-Identifier: MIT */
#include "profile/profile.h"

#include "base/array.h"
#include "base/text.h"

#include <spanbpf/key.h>
#include <stdlib.h>

struct profile *profile_new(struct error *error)
{
	struct profile *profile = calloc(1, sizeof(*profile));

	if (!profile ||
	    array_grow(&profile->paths, &profile->path_capacity, 1, sizeof(struct path), error)) {
		free(profile);
		(void)error_no_memory(error);
		return NULL;
	}
	profile->path_count = 1;
	profile->paths[0].key = PATH_KEY_ROOT;
	profile->divisor = 1;
	return profile;
}

static void clear_losses(struct profile *profile)
{
	while (profile->loss_count)
		free(profile->losses[--profile->loss_count].cause);
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	for (size_t index = 0; index < profile->path_count; index++) {
		histogram_release(&profile->paths[index].histogram);
		free(profile->paths[index].name);
	}
	clear_losses(profile);
	key_table_release(&profile->by_key);
	free(profile->losses);
	free(profile->paths);
	free(profile->command);
	free(profile);
}

static uint32_t find(const struct profile *profile, uint32_t parent, uint64_t key, const char *name,
		     size_t length)
{
	size_t cursor = 0;
	uint32_t index;

	while ((index = key_table_next(&profile->by_key, key, &cursor))) {
		const struct path *path = &profile->paths[index];

		if (path->parent == parent && strnlen(path->name, length + 1) == length &&
		    memcmp(path->name, name, length) == 0)
			break;
	}
	return index;
}

static uint64_t key_of(const struct profile *profile, uint32_t parent, const char *bytes,
		       size_t length)
{
	return path_key(profile->paths[parent].key, name_hash(bytes, length));
}

uint32_t profile_find_child(const struct profile *profile, uint32_t parent, const char *name)
{
	size_t length = strlen(name);

	return find(profile, parent, key_of(profile, parent, name, length), name, length);
}

/* The new path owns `name`. */
static int append(struct profile *profile, uint32_t parent, uint64_t key, char *name,
		  struct error *error)
{
	uint32_t index = (uint32_t)profile->path_count;
	struct path *above;

	if (index > PROFILE_PATHS_MAX)
		return error_set(error, "more than %u paths; use fewer distinct span names",
				 PROFILE_PATHS_MAX);
	if (profile->paths[parent].depth >= PROFILE_DEPTH_MAX)
		return error_set(error, "spans are nested more than %u deep; cut the deepest",
				 PROFILE_DEPTH_MAX);
	if (array_reserve(profile->paths, profile->path_capacity, index + 1, error) ||
	    key_table_add(&profile->by_key, key, index, error))
		return -1;
	above = &profile->paths[parent];
	profile->paths[index] = (struct path){
		.name = name,
		.key = key,
		.parent = parent,
		.next_sibling = above->first_child,
		.depth = above->depth + 1,
	};
	above->first_child = index;
	above->child_count++;
	profile->path_count++;
	return 0;
}

static char *repaired_copy(const char *bytes, size_t length, struct error *error)
{
	bool ascii = text_is_ascii(bytes, length);
	char *roomy = ascii ? NULL : malloc(4 * length + 1);
	char *copy = ascii   ? strndup(bytes, length)
		     : roomy ? strndup(roomy, text_repair(roomy, bytes, length))
			     : NULL;

	free(roomy);
	if (!copy)
		(void)error_no_memory(error);
	return copy;
}

uint32_t profile_child(struct profile *profile, uint32_t parent, const char *bytes, size_t length,
		       struct error *error)
{
	uint64_t key = key_of(profile, parent, bytes, length);
	uint32_t index = find(profile, parent, key, bytes, length);
	char *name;

	if (index)
		return index;
	name = repaired_copy(bytes, length, error);
	if (!name)
		return 0;
	if (strlen(name) != length) {
		key = key_of(profile, parent, name, strlen(name));
		index = find(profile, parent, key, name, strlen(name));
	}
	if (!index && append(profile, parent, key, name, error) == 0)
		return (uint32_t)profile->path_count - 1;
	free(name);
	return index;
}

int profile_set_command(struct profile *profile, const char *command, struct error *error)
{
	char *copy = command ? repaired_copy(command, strlen(command), error) : NULL;

	if (command && !copy)
		return -1;
	free(profile->command);
	profile->command = copy;
	return 0;
}

int profile_add_loss(struct profile *profile, const char *cause, quantity count,
		     struct error *error)
{
	size_t index = 0;

	if (count <= 0)
		return 0;
	while (index < profile->loss_count && strcmp(profile->losses[index].cause, cause) != 0)
		index++;
	if (index == profile->loss_count) {
		char *copy;

		if (index == PROFILE_LOSS_CAUSES_MAX)
			return error_set(error,
					 "more than %u causes of loss; spanbpf did not write this",
					 PROFILE_LOSS_CAUSES_MAX);
		if (array_reserve(profile->losses, profile->loss_capacity, index + 1, error))
			return -1;
		copy = repaired_copy(cause, strlen(cause), error);
		if (!copy)
			return -1;
		profile->losses[profile->loss_count++] = (struct loss){ copy, 0 };
	}
	profile->losses[index].count += count;
	return 0;
}

int profile_copy_metadata(struct profile *into, const struct profile *from, struct error *error)
{
	into->metrics = from->metrics;
	into->has_histograms = from->has_histograms;
	into->pid = from->pid;
	into->window = from->window;
	into->calibration = from->calibration;
	into->divisor = from->divisor;
	clear_losses(into);
	for (size_t index = 0; index < from->loss_count; index++)
		if (profile_add_loss(into, from->losses[index].cause, from->losses[index].count,
				     error))
			return -1;
	return profile_set_command(into, from->command, error);
}

void profile_clear(struct profile *profile)
{
	for (size_t index = 0; index < profile->path_count; index++) {
		struct path *path = &profile->paths[index];

		memset(path->values, 0, sizeof(path->values));
		path->histogram.count = 0;
		path->hidden = false;
	}
	clear_losses(profile);
}

void profile_hide_empty(struct profile *profile)
{
	for (size_t index = 1; index < profile->path_count; index++)
		profile->paths[index].hidden = true;
	for (size_t index = profile->path_count - 1; index > 0; index--) {
		struct path *path = &profile->paths[index];

		path->hidden &= path_is_empty(path);
		if (!path->hidden)
			profile->paths[path->parent].hidden = false;
	}
}

void profile_divide(struct profile *profile, quantity divisor)
{
	for (size_t index = 1; index < profile->path_count; index++) {
		struct path *path = &profile->paths[index];

		for (int metric = 0; metric < METRIC_KINDS; metric++)
			if (metrics[metric].kind == METRIC_FLOW)
				path->values[metric] /= divisor;
		for (size_t bin = 0; bin < path->histogram.count; bin++)
			path->histogram.bins[bin].calls /= (double)divisor;
	}
	profile->divisor *= divisor;
}

quantity profile_total(const struct profile *profile, enum metric metric)
{
	quantity total = 0;

	profile_for_each_child(child, profile, 0)
		total += profile->paths[child].values[metric];
	return total;
}

bool path_is_empty(const struct path *path)
{
	for (int metric = 0; metric < METRIC_KINDS; metric++)
		if (path->values[metric] != 0)
			return false;
	return true;
}

int path_add(struct path *into, const struct path *from, struct error *error)
{
	for (int metric = 0; metric < METRIC_KINDS; metric++) {
		if (metrics[metric].kind != METRIC_PEAK)
			into->values[metric] += from->values[metric];
		else if (from->values[metric] > into->values[metric])
			into->values[metric] = from->values[metric];
	}
	return histogram_merge(&into->histogram, &from->histogram, error);
}

/* A bin's duration may lie a little above its calls, but no call outlasted the longest. */
quantity path_percentile(const struct path *path, enum percentile percentile)
{
	quantity nanos = histogram_percentile(&path->histogram, percentiles[percentile].per_mille);
	quantity max_nanos = path->values[METRIC_MAX];

	return max_nanos > 0 && nanos > max_nanos ? max_nanos : nanos;
}
