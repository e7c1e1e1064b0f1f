/* SPDX-License-Identifier: MIT */
#include "profile/timeline.h"

#include <stdlib.h>
#include <string.h>

static void slice_release(struct timeline_slice *slice)
{
	for (size_t index = 0; index < slice->entries.count; index++)
		histogram_release(&slice->entries.items[index].values.histogram);
	keyed_array_release(&slice->entries);
}

static int slice_add(struct timeline_slice *slice, uint32_t path, const struct path *values,
		     struct error *error)
{
	struct timeline_entry *entry = keyed_array_at(&slice->entries, path, error);

	if (!entry)
		return -1;
	entry->path = path;
	return path_add_values(&entry->values, values, error);
}

/* When two slices are joined, only the later one's levels count. This clears the earlier one's. */
static void forget_levels(struct timeline_slice *slice)
{
	for (int metric = 0; metric < METRIC_KINDS; metric++)
		for (size_t index = 0;
		     metrics[metric].kind == METRIC_LEVEL && index < slice->entries.count; index++)
			slice->entries.items[index].values.values[metric] = 0;
}

static int join_shortest(struct timeline *timeline, struct error *error)
{
	struct timeline_slice *slices = timeline->slices, *first = slices, *second;

	for (struct timeline_slice *slice = slices; slice + 1 < slices + timeline->count; slice++)
		if (slice[1].end_unix_nanos - slice->start_unix_nanos <
		    first[1].end_unix_nanos - first->start_unix_nanos)
			first = slice;
	second = first + 1;
	forget_levels(first);
	for (size_t index = 0; index < second->entries.count; index++)
		if (slice_add(first, second->entries.items[index].path,
			      &second->entries.items[index].values, error))
			return -1;
	if (second->end_unix_nanos > first->end_unix_nanos)
		first->end_unix_nanos = second->end_unix_nanos;
	first->windows += second->windows;
	slice_release(second);
	timeline->count--;
	memmove(second, second + 1, (size_t)(slices + timeline->count - second) * sizeof(*second));
	return 0;
}

/* Windows of other processes at about the same time share a slice. */
static struct timeline_slice *slice_for(struct timeline *timeline, const struct window *window)
{
	int64_t start = window->start_unix_nanos;
	int64_t end = window->duration_nanos > INT64_MAX - start ? INT64_MAX
								 : start + window->duration_nanos;
	int64_t middle = start + (end - start) / 2;
	struct timeline_slice *slice = timeline->slices, *last = slice + timeline->count;

	while (slice < last && slice->end_unix_nanos < middle)
		slice++;
	if (slice == last || slice->start_unix_nanos > middle) {
		memmove(slice + 1, slice, (size_t)(last - slice) * sizeof(*slice));
		*slice =
			(struct timeline_slice){ .start_unix_nanos = start, .end_unix_nanos = end };
		timeline->count++;
	}
	slice->windows += window->merged;
	return slice;
}

static bool is_too_large(const struct timeline *timeline)
{
	size_t entries = 0;
	size_t room = timeline->entries_max ? timeline->entries_max : TIMELINE_ENTRIES_MAX;

	for (size_t index = 0; index < timeline->count; index++)
		entries += timeline->slices[index].entries.count;
	return timeline->count > (entries > room ? TIMELINE_SLICES_MIN : TIMELINE_SLICES_MAX);
}

int timeline_add(struct timeline *timeline, const struct profile *window,
		 const uint32_t *sum_indexes, struct error *error)
{
	struct timeline_slice *slice = slice_for(timeline, &window->window);

	for (size_t index = 1; index < window->path_count; index++)
		if (sum_indexes[index] && !path_is_empty(&window->paths[index]) &&
		    slice_add(slice, sum_indexes[index], &window->paths[index], error))
			return -1;
	while (is_too_large(timeline))
		if (join_shortest(timeline, error))
			return -1;
	return 0;
}

void timeline_prune(struct timeline *timeline, const struct pruning *pruning)
{
	for (size_t index = 0; index < timeline->count; index++) {
		struct timeline_slice *slice = &timeline->slices[index];

		for (size_t entry = 0; entry < slice->entries.count; entry++)
			slice->entries.items[entry].path =
				pruning_move(pruning, slice->entries.items[entry].path,
					     &slice->entries.items[entry].values);
	}
}

void timeline_release(struct timeline *timeline)
{
	while (timeline->count)
		slice_release(&timeline->slices[--timeline->count]);
}
