/* SPDX-License-Identifier: MIT */
#include "profile/timeline.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

/* Doubles are enough for a page. One follows for each column that is not 0, and then the bins. */
struct packed_entry {
	uint32_t path, columns;
	uint64_t bins;
};

struct packing {
	char *bytes;
	size_t count, size, capacity;
};

static int pack(struct packing *packing, uint32_t path, const struct path *values,
		struct error *error)
{
	struct packed_entry head = { path, 0, values->histogram.count };
	size_t bin_bytes = head.bins * sizeof(struct histogram_bin), count = 0;
	double columns[METRIC_KINDS];
	char *end;

	for (int metric = 0; metric < path_width(values); metric++) {
		columns[count] = (double)path_value(values, metric);
		head.columns |= columns[count] != 0 ? METRIC_BIT(metric) : 0;
		count += columns[count] != 0;
	}
	if (array_reserve(packing->bytes, packing->capacity,
			  packing->size + sizeof(head) + sizeof(columns) + bin_bytes, error))
		return -1;
	end = mempcpy(packing->bytes + packing->size, &head, sizeof(head));
	end = mempcpy(end, columns, count * sizeof(*columns));
	if (bin_bytes)
		end = mempcpy(end, values->histogram.bins, bin_bytes);
	packing->size = (size_t)(end - packing->bytes);
	packing->count++;
	return 0;
}

/* After the last entry, the path is above any real one. */
static bool unpack(const struct timeline_slice *slice, struct timeline_entry *entry)
{
	const struct packed_entry *head;
	const double *column;

	entry->path = UINT32_MAX;
	if (entry->offset == slice->entry_bytes)
		return false;
	head = (const struct packed_entry *)(slice->entries + entry->offset);
	column = (const double *)(head + 1);
	entry->path = head->path;
	entry->values.optional = head->columns & METRICS_OPTIONAL ? entry->optional : NULL;
	for (int metric = 0; metric < path_width(&entry->values); metric++)
		*path_column(&entry->values, metric) =
			head->columns & METRIC_BIT(metric) ? *column++ : 0;
	entry->values.histogram =
		(struct histogram){ (struct histogram_bin *)column, head->bins, 0 };
	entry->offset =
		(size_t)((char *)(entry->values.histogram.bins + head->bins) - slice->entries);
	return true;
}

bool timeline_next(const struct timeline *timeline, const struct timeline_slice *slice,
		   struct timeline_entry *entry)
{
	if (!unpack(slice, entry))
		return false;
	if (timeline->pruning)
		entry->path = pruning_move(timeline->pruning, entry->path, &entry->values);
	return true;
}

/* Gives the packed entries to the slice, in a copy with no room to spare if it can. */
static void set_entries(struct timeline_slice *slice, const struct packing *packing)
{
	char *fitted;

	free(slice->entries);
	fitted = packing->size ? malloc(packing->size) : NULL;
	slice->entries = fitted ? memcpy(fitted, packing->bytes, packing->size) : packing->bytes;
	if (fitted)
		free(packing->bytes);
	slice->entry_count = packing->count;
	slice->entry_bytes = packing->size;
}

/* Adds the entries of `from`, after zeroing some columns of the slice's own. */
static int slice_add(struct timeline_slice *slice, unsigned int forgotten,
		     const struct timeline_slice *from, struct error *error)
{
	struct timeline_entry own = { 0 }, other = { 0 };
	struct packing packing = { 0 };
	struct path sum = { 0 };
	int result = array_reserve(packing.bytes, packing.capacity,
				   slice->entry_bytes + from->entry_bytes, error);

	unpack(slice, &own);
	unpack(from, &other);
	while (result == 0 && (own.path != UINT32_MAX || other.path != UINT32_MAX)) {
		uint32_t path = own.path < other.path ? own.path : other.path;

		path_zero(&sum, ~0U);
		sum.histogram.count = 0;
		if (own.path == path) {
			path_zero(&own.values, forgotten);
			result = path_add_values(&sum, &own.values, error);
			unpack(slice, &own);
		}
		if (result == 0 && other.path == path) {
			result = path_add_values(&sum, &other.values, error);
			unpack(from, &other);
		}
		result = result || pack(&packing, path, &sum, error);
	}
	path_release_values(&sum);
	if (result)
		free(packing.bytes);
	else
		set_entries(slice, &packing);
	return result ? -1 : 0;
}

static size_t entries_max(const struct timeline *timeline)
{
	return timeline->entries_max ? timeline->entries_max : TIMELINE_ENTRIES_MAX;
}

size_t timeline_blames_max(const struct timeline *timeline)
{
	return entries_max(timeline) / 4 / (timeline->count + 1);
}

size_t timeline_calls_max(const struct timeline *timeline)
{
	return entries_max(timeline) / 8 / (timeline->count + 1);
}

uint32_t timeline_path(const struct timeline *timeline, uint32_t path)
{
	return timeline->pruning ? pruning_kept_as(timeline->pruning, path) : path;
}

static void trim_notes(const struct timeline *timeline, struct timeline_slice *slice)
{
	slice_notes_trim(&slice->notes, timeline_blames_max(timeline),
			 timeline_calls_max(timeline));
}

static int join_shortest(struct timeline *timeline, struct error *error)
{
	struct timeline_slice *slices = timeline->slices, *first = slices, *second;

	for (struct timeline_slice *slice = slices; slice + 1 < slices + timeline->count; slice++)
		if (slice[1].end_unix_nanos - slice->start_unix_nanos <
		    first[1].end_unix_nanos - first->start_unix_nanos)
			first = slice;
	second = first + 1;
	/* Only the levels of the later slice count. */
	if (slice_add(first, METRICS_LEVELS, second, error) ||
	    slice_notes_join(&first->notes, &second->notes, error) ||
	    annotations_add_gap(&timeline->annotations, first->end_unix_nanos,
				second->start_unix_nanos, error))
		return -1;
	trim_notes(timeline, first);
	first->gap_nanos += second->gap_nanos;
	if (second->start_unix_nanos > first->end_unix_nanos)
		first->gap_nanos += second->start_unix_nanos - first->end_unix_nanos;
	if (second->end_unix_nanos > first->end_unix_nanos)
		first->end_unix_nanos = second->end_unix_nanos;
	first->windows += second->windows;
	free(second->entries);
	slice_notes_release(&second->notes);
	timeline->count--;
	memmove(second, second + 1, (size_t)(slices + timeline->count - second) * sizeof(*second));
	return 0;
}

/* Windows of other processes at about the same time share a slice. */
static struct timeline_slice *slice_for(struct timeline *timeline, const struct window *window)
{
	int64_t start = window->start_unix_nanos, end = window_end(window);
	int64_t middle = start + (end - start) / 2;
	struct timeline_slice *slice = timeline->slices, *last = slice + timeline->count;

	while (slice < last && slice->end_unix_nanos < middle)
		slice++;
	if (slice == last || slice->start_unix_nanos > middle) {
		memmove(slice + 1, slice, (size_t)(last - slice) * sizeof(*slice));
		*slice = (struct timeline_slice){ .start_unix_nanos = start,
						  .end_unix_nanos = end,
						  .gap_nanos = window->gap_nanos };
		timeline->count++;
	}
	slice->windows += window->merged;
	return slice;
}

static bool is_too_large(const struct timeline *timeline)
{
	size_t entries = 0;

	for (size_t index = 0; index < timeline->count; index++)
		entries += timeline->slices[index].entry_count;
	return timeline->count >
	       (entries > entries_max(timeline) ? TIMELINE_SLICES_MIN : TIMELINE_SLICES_MAX);
}

static int compare_words(const void *first, const void *second)
{
	uint64_t left = *(const uint64_t *)first, right = *(const uint64_t *)second;

	return (left > right) - (left < right);
}

static int pack_window(struct timeline_slice *slice, const struct profile *window,
		       const uint32_t *sum_indexes, struct error *error)
{
	uint64_t *order =
		calloc(window->path_count, sizeof(*order)); /* the sum's index, then the window's */
	struct packing packing = { 0 };
	size_t count = 0;
	int result = 0;

	if (!order)
		return error_no_memory(error);
	for (size_t index = 1; index < window->path_count; index++)
		if ((!sum_indexes || sum_indexes[index]) && !path_is_empty(&window->paths[index]))
			order[count++] =
				(uint64_t)(sum_indexes ? sum_indexes[index] : index) << 32 | index;
	qsort(order, count, sizeof(*order), compare_words);
	for (size_t step = 0; result == 0 && step < count; step++)
		result = pack(&packing, (uint32_t)(order[step] >> 32),
			      &window->paths[(uint32_t)order[step]], error);
	free(order);
	set_entries(slice, &packing);
	return result;
}

int timeline_add(struct timeline *timeline, const struct profile *window,
		 const uint32_t *sum_indexes, struct error *error)
{
	struct timeline_slice *slice = slice_for(timeline, &window->window), added = { 0 };
	int result = pack_window(slice->entry_count ? &added : slice, window, sum_indexes, error) ||
		     (added.entry_count && slice_add(slice, 0, &added, error)) ||
		     slice_notes_add(&slice->notes, window, sum_indexes,
				     timeline_calls_max(timeline), error);

	free(added.entries);
	trim_notes(timeline, slice);
	if (timeline->annotations.count > 2UL * TIMELINE_ANNOTATIONS_MAX)
		annotations_thin(&timeline->annotations, TIMELINE_ANNOTATIONS_MAX);
	while (result == 0 && is_too_large(timeline))
		result = join_shortest(timeline, error);
	return result ? -1 : 0;
}

void timeline_release(struct timeline *timeline)
{
	while (timeline->count) {
		free(timeline->slices[--timeline->count].entries);
		slice_notes_release(&timeline->slices[timeline->count].notes);
	}
	annotations_release(&timeline->annotations);
}
