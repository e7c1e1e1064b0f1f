/* SPDX-License-Identifier: MIT */
#include "net/store/history.h"

#include "base/array.h"
#include "format/saved/packed.h"
#include "profile/loss.h"
#include "profile/merge.h"

#define LANE_WINDOWS_MAX 1024

int window_list_add(struct window_list *list, const struct kept_window *window, struct error *error)
{
	if (array_reserve(list->items, list->capacity, list->count + 1, error))
		return -1;
	list->items[list->count++] = *window;
	list->bytes += blob_hold(window->packed)->size + sizeof(*window);
	return 0;
}

static void remove_window(struct window_list *list, size_t index)
{
	list->bytes -= list->items[index].packed->size + sizeof(*list->items);
	blob_drop(list->items[index].packed);
	memmove(&list->items[index], &list->items[index + 1],
		(--list->count - index) * sizeof(*list->items));
}

void window_list_release(struct window_list *list)
{
	while (list->count)
		remove_window(list, list->count - 1);
	free(list->items);
	*list = (struct window_list){ 0 };
}

/*
 * Slow calls cannot be added together, and would soon fill the history. Paths keep their slowest.
 */
static int drop_slow_calls(struct profile *window, struct error *error)
{
	size_t dropped = 0;

	for (size_t index = 1; index < window->path_count; index++)
		for (struct notes *notes = window->paths[index].notes; notes && notes->slow_count;
		     dropped++)
			slow_call_drop(notes->slow_calls[--notes->slow_count]);
	return profile_add_loss(window, loss_name(LOSS_SLOW_CALLS), dropped, error);
}

static struct blob *add_up(const struct kept_window pair[2])
{
	struct error ignored;
	struct merger *merger = merger_new(&ignored);
	struct blob *sum = NULL;
	int result = merger ? 0 : -1;

	for (int index = 0; result == 0 && index < 2; index++) {
		struct profile *window = packed_read(pair[index].packed, &ignored);

		result = !window || drop_slow_calls(window, &ignored) ||
			 merger_take(merger, window, &ignored);
		profile_free(window);
	}
	if (result == 0)
		sum = packed_write(merger_sum(merger), &ignored);
	merger_free(merger);
	return sum;
}

/* Joins the two neighbouring windows that are shortest for their age, but never the latest. */
static bool thin(struct window_list *windows)
{
	const struct kept_window *items = windows->items;
	double least = 0;
	size_t first = 0;
	struct blob *sum;

	if (windows->count < 3)
		return false;
	for (size_t index = 0; index + 2 < windows->count; index++) {
		double share =
			(double)(items[index + 1].end_unix_nanos - items[index].start_unix_nanos) /
			(double)(items[windows->count - 1].end_unix_nanos -
				 items[index].start_unix_nanos + 1);

		if (!index || share < least) {
			least = share;
			first = index;
		}
	}
	sum = add_up(&items[first]);
	if (!sum)
		return false;
	windows->bytes += sum->size - items[first].packed->size;
	blob_drop(items[first].packed);
	windows->items[first].packed = sum;
	windows->items[first].end_unix_nanos = items[first + 1].end_unix_nanos;
	remove_window(windows, first + 1);
	return true;
}

int history_add(struct history *history, const struct kept_window *window, struct error *error)
{
	size_t index = 0;

	while (index < history->count &&
	       strcmp(history->lists[index].items->target, window->target) != 0)
		index++;
	if (array_reserve(history->lists, history->capacity, index + 1, error) ||
	    window_list_add(&history->lists[index], window, error))
		return -1;
	history->count += index == history->count;
	if (history->lists[index].count > LANE_WINDOWS_MAX)
		thin(&history->lists[index]);
	return 0;
}

size_t history_bytes(const struct history *history)
{
	size_t bytes = 0;

	for (size_t index = 0; index < history->count; index++)
		bytes += history->lists[index].bytes;
	return bytes;
}

void history_trim(struct history *history, int64_t oldest_unix_nanos, size_t bytes_max)
{
	for (size_t index = history->count; index-- > 0;) {
		struct window_list *windows = &history->lists[index];

		while (windows->count && windows->items->end_unix_nanos < oldest_unix_nanos)
			remove_window(windows, 0);
		if (windows->count)
			continue;
		window_list_release(windows);
		*windows = history->lists[--history->count];
		history->lists[history->count] = (struct window_list){ 0 };
	}
	while (history_bytes(history) > bytes_max) {
		struct window_list *largest = NULL;

		for (size_t index = 0; index < history->count; index++)
			if (history->lists[index].count > 1 &&
			    (!largest || history->lists[index].bytes > largest->bytes))
				largest = &history->lists[index];
		if (!largest)
			break;
		if (thin(largest))
			continue;
		remove_window(largest, 0);
		history->evicted++;
	}
}

void history_release(struct history *history)
{
	while (history->count)
		window_list_release(&history->lists[--history->count]);
	free(history->lists);
}

static int compare_starts(const void *first, const void *second)
{
	const struct kept_window *left = first, *right = second;

	return (left->start_unix_nanos > right->start_unix_nanos) -
	       (left->start_unix_nanos < right->start_unix_nanos);
}

int history_select(const struct history *history, const char *target, int64_t from_unix_nanos,
		   int64_t to_unix_nanos, struct window_list *list, struct error *error)
{
	for (size_t number = 0; number < history->count; number++) {
		const struct window_list *windows = &history->lists[number];

		for (size_t index = 0; index < windows->count; index++) {
			const struct kept_window *window = &windows->items[index];
			bool is_wanted = from_unix_nanos > to_unix_nanos
						 ? index + 1 == windows->count
						 : window->end_unix_nanos > from_unix_nanos &&
							   window->start_unix_nanos < to_unix_nanos;

			if (is_wanted && (!target || strcmp(target, window->target) == 0) &&
			    window_list_add(list, window, error))
				return -1;
		}
	}
	if (list->count)
		qsort(list->items, list->count, sizeof(*list->items), compare_starts);
	return 0;
}
