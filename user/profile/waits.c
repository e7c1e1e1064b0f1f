/* SPDX-License-Identifier: MIT */
#include "profile/waits.h"

#include "profile/split.h"

static void clear_times(struct profile *profile, struct path *path)
{
	profile->waits_nanos += path->values[METRIC_EXCLUSIVE];
	for (int metric = 0; metric < path_width(path); metric++)
		if (metrics[metric].unit == UNIT_NANOS)
			*path_column(path, metric) = 0;
	path->histogram.count = 0;
	notes_free(path->notes);
	path->notes = NULL;
}

bool waits_includes(const struct profile *profile, uint32_t index)
{
	while (profile->paths[index].kind == PATH_SYSCALL ||
	       profile->paths[index].kind == PATH_FRAME)
		index = profile->paths[index].parent;
	return profile->paths[index].kind == PATH_WAIT;
}

int waits_leave_out(struct profile *profile, struct error *error)
{
	size_t first = 1;

	while (first < profile->path_count && profile->paths[first].kind != PATH_WAIT)
		first++;
	if (first == profile->path_count)
		return 0;
	if (split_to_own(profile, error))
		return -1;
	for (size_t index = first; index < profile->path_count; index++)
		if (waits_includes(profile, (uint32_t)index))
			clear_times(profile, &profile->paths[index]);
	return split_to_inclusive(profile, error);
}
