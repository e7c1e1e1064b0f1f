/* SPDX-License-Identifier: MIT */
#include "profile/regroup.h"

#include "profile/labels.h"
#include "profile/split.h"
#include "profile/walk.h"

#include <fnmatch.h>
#include <stdio.h>

struct destination {
	uint32_t group, path; /* indexes in the result; `path` is 0 if the path was not chosen */
};

struct regrouper {
	const struct profile *profile;
	const struct grouping *grouping;
	struct profile *result;
	struct destination *destinations;
	struct error *error;
};

bool grouping_is_empty(const struct grouping *grouping)
{
	return !grouping->filters.count && !grouping->keys.count && !grouping->drop_labels;
}

static bool matches(const struct words *labels, const char *filter)
{
	size_t length = strcspn(filter, "=");
	const char *pattern = filter + length + (filter[length] != '\0');

	labels_for_each(key, labels)
		if (strncmp(key, filter, length) == 0 && !key[length])
			return strcmp(pattern, label_value(key)) == 0 ||
			       fnmatch(pattern, label_value(key), 0) == 0;
	return false;
}

static bool is_chosen(const struct words *labels, const struct text_list *filters)
{
	for (size_t index = 0; index < filters->count; index++) {
		size_t key_bytes = strcspn(filters->items[index], "=") + 1;
		bool any = false;

		for (size_t other = 0; other < filters->count; other++)
			any |= strncmp(filters->items[other], filters->items[index], key_bytes) ==
				       0 &&
			       matches(labels, filters->items[other]);
		if (!any)
			return false;
	}
	return true;
}

static int step_into_group(struct regrouper *regrouper, uint32_t *group, const char *key,
			   const char *value)
{
	struct words *labels = words_hold(regrouper->result->paths[*group].labels);
	char *name = NULL;
	int length =
		value ? asprintf(&name, "[%s=%s]", key, value) : asprintf(&name, "[no %s]", key);
	int result = length < 0 ? error_no_memory(regrouper->error) : 0;

	if (result == 0 && value)
		result = labels_set(&labels, key, strlen(key), value, strlen(value),
				    regrouper->error);
	if (result == 0)
		*group = profile_child_as(
			regrouper->result, *group,
			(struct path_identity){ name, (size_t)length, PATH_GROUP, labels, NULL },
			regrouper->error);
	words_drop(labels);
	free(length < 0 ? NULL : name);
	return result == 0 && *group ? 0 : -1;
}

static uint32_t copy_under(struct regrouper *regrouper, uint32_t parent, uint32_t index)
{
	struct path_identity identity = path_identity(&regrouper->profile->paths[index]);

	if (regrouper->grouping->keys.count || regrouper->grouping->drop_labels)
		identity.labels = regrouper->result->paths[parent].labels;
	return profile_child_as(regrouper->result, parent, identity, regrouper->error);
}

static int copy_path(struct regrouper *regrouper, uint32_t index)
{
	const struct path *path = &regrouper->profile->paths[index];
	const struct text_list *keys = &regrouper->grouping->keys;
	struct destination *destination = &regrouper->destinations[index];
	struct destination above = regrouper->destinations[path->parent];
	uint32_t line[PROFILE_DEPTH_MAX];

	for (size_t level = 0; level < keys->count; level++)
		if (step_into_group(regrouper, &destination->group, keys->items[level],
				    labels_find(path->labels, keys->items[level])))
			return -1;
	if (!above.path || above.group != destination->group) {
		size_t depth = walk_ancestry(regrouper->profile, path->parent, line);

		above.path = destination->group;
		for (size_t level = 0; level < depth; level++) {
			above.path = copy_under(regrouper, above.path, line[level]);
			if (!above.path)
				return -1;
		}
	}
	destination->path = copy_under(regrouper, above.path, index);
	if (!destination->path)
		return -1;
	return path_add(&regrouper->result->paths[destination->path], path, regrouper->error);
}

struct profile *regroup(struct profile *profile, const struct grouping *grouping,
			struct error *error)
{
	struct regrouper regrouper = { profile, grouping, profile_new(error),
				       calloc(profile->path_count, sizeof(struct destination)),
				       error };
	int result = regrouper.result && regrouper.destinations ? split_to_own(profile, error)
								: error_no_memory(error);

	for (uint32_t index = 1; result == 0 && index < profile->path_count; index++)
		if (is_chosen(profile->paths[index].labels, &grouping->filters))
			result = copy_path(&regrouper, index);
	free(regrouper.destinations);
	if (result || split_to_inclusive(profile, error) ||
	    split_to_inclusive(regrouper.result, error) ||
	    profile_copy_metadata(regrouper.result, profile, error)) {
		profile_free(regrouper.result);
		return NULL;
	}
	return regrouper.result;
}
