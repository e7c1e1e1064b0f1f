/* SPDX-License-Identifier: MIT */
/* Finds the paths of a profile by their names. */
#ifndef TESTS_PATHS_H
#define TESTS_PATHS_H

#include "profile/profile.h"

#include <stdio.h>
#include <string.h>

/* 0 if there is none. */
static inline uint32_t child_named(const struct profile *profile, uint32_t parent, const char *name)
{
	profile_for_each_child(child, profile, parent)
		if (strcmp(profile->paths[child].name, name) == 0)
			return child;
	return 0;
}

/* The path "a/b/c"; the root, which has no values, if there is none. */
static inline const struct path *path_at(const struct profile *profile, const char *names)
{
	char copy[128], *rest = copy;
	uint32_t index;

	snprintf(copy, sizeof(copy), "%s", names);
	index = child_named(profile, 0, strsep(&rest, "/"));
	while (rest && index)
		index = child_named(profile, index, strsep(&rest, "/"));
	return &profile->paths[index];
}

static inline int64_t value_at(const struct profile *profile, const char *names, enum metric metric)
{
	return (int64_t)path_value(path_at(profile, names), metric);
}

#endif
