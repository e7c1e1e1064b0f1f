/* SPDX-License-Identifier: MIT */
#include "net/history/kept.h"

#include "base/array.h"
#include "explain/findings/findings.h"
#include "format/saved/packed.h"
#include "profile/call_list.h"
#include "profile/merge.h"

#include <zstd.h>

#define COMPRESSION_LEVEL 1
#define SUM_SLOW_STEPS_MAX 2000
#define SUM_ANNOTATIONS_MAX 24

static int compress(struct kept_window *kept, const struct blob *packed, struct error *error)
{
	size_t size;

	kept->bytes = blob_new(ZSTD_compressBound(packed->size), error);
	if (!kept->bytes)
		return -1;
	size = ZSTD_compress(kept->bytes->bytes, kept->bytes->size, packed->bytes, packed->size,
			     COMPRESSION_LEVEL);
	if (ZSTD_isError(size))
		return error_no_memory(error);
	kept->bytes->size = size;
	kept->packed_size = packed->size;
	return 0;
}

int kept_window_make(struct kept_window *kept, const char *target, struct profile *window,
		     const struct blob *packed, struct error *error)
{
	*kept = (struct kept_window){ .start_unix_nanos = window->window.start_unix_nanos,
				      .end_unix_nanos = window_end(&window->window) };
	snprintf(kept->target, sizeof(kept->target), "%s", target);
	return compress(kept, packed, error)
		       ? -1
		       : findings_annotate_window(&kept->annotations, window, window->has_findings,
						  error);
}

struct profile *kept_window_read(const struct kept_window *kept, struct error *error)
{
	struct profile *window = NULL;
	struct blob *packed;

	if (!kept->packed_size)
		return packed_read(kept->bytes, error);
	packed = blob_new(kept->packed_size, error);
	if (packed && ZSTD_decompress(packed->bytes, packed->size, kept->bytes->bytes,
				      kept->bytes->size) == packed->size)
		window = packed_read(packed, error);
	else if (packed)
		error_format(error,
			     "a window of the history cannot be expanded; ask for another time");
	blob_drop(packed);
	return window;
}

void kept_window_release(struct kept_window *kept)
{
	blob_drop(kept->bytes);
	kept->bytes = NULL;
	annotations_release(&kept->annotations);
}

int window_list_add(struct window_list *list, struct kept_window *window, struct error *error)
{
	if (array_reserve(list->items, list->capacity, list->count + 1, error)) {
		kept_window_release(window);
		return -1;
	}
	list->items[list->count++] = *window;
	list->bytes += window->bytes->size + sizeof(*window);
	return 0;
}

static int compare_starts(const void *first, const void *second)
{
	const struct kept_window *left = first, *right = second;

	return (left->start_unix_nanos > right->start_unix_nanos) -
	       (left->start_unix_nanos < right->start_unix_nanos);
}

void window_list_sort(struct window_list *list)
{
	if (list->count)
		qsort(list->items, list->count, sizeof(*list->items), compare_starts);
}

static int add_to_sum(struct merger *merger, struct kept_window *sum,
		      const struct kept_window *next, struct error *error)
{
	struct profile *window = kept_window_read(next, error);
	int result = !window || merger_take(merger, window, error) ||
		     annotations_add_gap(&sum->annotations, sum->end_unix_nanos,
					 next->start_unix_nanos, error) ||
		     annotations_add_all(&sum->annotations, &next->annotations, error);

	if (next->end_unix_nanos > sum->end_unix_nanos)
		sum->end_unix_nanos = next->end_unix_nanos;
	profile_free(window);
	return result;
}

int window_list_sum(const struct window_list *list, struct kept_window *sum, struct error *error)
{
	struct merger *merger = merger_new(error);
	struct blob *packed = NULL;
	int result = !merger;

	*sum = (struct kept_window){ .start_unix_nanos = list->items->start_unix_nanos,
				     .end_unix_nanos = list->items->start_unix_nanos };
	memcpy(sum->target, list->items->target, sizeof(sum->target));
	for (size_t index = 0; result == 0 && index < list->count; index++)
		result = add_to_sum(merger, sum, &list->items[index], error);
	annotations_thin(&sum->annotations, SUM_ANNOTATIONS_MAX);
	if (result == 0 && call_list_trim(merger_sum(merger), SUM_SLOW_STEPS_MAX, error) == 0)
		packed = packed_write(merger_sum(merger), error);
	merger_free(merger);
	result = packed ? compress(sum, packed, error) : -1;
	blob_drop(packed);
	return result;
}

void window_list_cut(struct window_list *list, size_t count)
{
	while (list->count > count)
		kept_window_release(&list->items[--list->count]);
}

void window_list_release(struct window_list *list)
{
	window_list_cut(list, 0);
	free(list->items);
	*list = (struct window_list){ 0 };
}
