/* SPDX-License-Identifier: MIT */
#include "cli/top/top_view.h"

#include "base/array.h"
#include "profile/estimate.h"
#include "profile/merge.h"
#include "profile/waits.h"

#include <curses.h>
#include <stdlib.h>
#include <string.h>

#define KEY_ESCAPE 27
#define KEY_RUBOUT 127

enum metric top_metric(enum top_column column)
{
	return METRIC_FIRST_OPTIONAL + (column - TOP_OPTIONAL);
}

bool top_view_has(const struct top_view *view, enum top_column column)
{
	if (column == TOP_ERROR)
		return view->window && (view->window->metrics & METRICS_SAMPLED);
	return column < TOP_OPTIONAL || column == TOP_NAME ||
	       (view->window && (view->window->metrics & METRIC_BIT(top_metric(column))) &&
		metrics[top_metric(column)].title);
}

static quantity per_second(const struct top_view *view, quantity count)
{
	return count * NANOS_PER_SECOND / (view->window->window.duration_nanos + 1e-9L);
}

static quantity optional_value(const struct top_view *view, const struct path *path,
			       enum metric metric)
{
	if (metrics[metric].kind == METRIC_LEVEL)
		return path_value(path, metric);
	if (metrics[metric].unit != UNIT_NANOS)
		return per_second(view, path_value(path, metric));
	return path->values[METRIC_TOTAL] > 0
		       ? 100 * path_value(path, metric) / path->values[METRIC_TOTAL]
		       : -1;
}

quantity top_view_value(const struct top_view *view, uint32_t index, enum top_column column)
{
	const struct path *path = &view->window->paths[index];
	quantity calls = path->values[METRIC_COUNT];

	switch (column) {
	case TOP_RATE:
		return per_second(view, calls);
	case TOP_MEAN:
		return calls > 0 ? path_call_nanos(path) / calls : -1;
	case TOP_P99:
		return calls > 0 ? path_percentile(path, PERCENTILE_99) : -1;
	case TOP_MAX:
		return calls > 0 ? path->values[METRIC_MAX] : -1;
	case TOP_AGE:
		return path->notes && path->notes->open.count
			       ? path->notes->open.calls[0].duration_nanos
			       : -1;
	case TOP_OPEN:
		return path->values[METRIC_OPEN] > 0 ? path->values[METRIC_OPEN] : -1;
	case TOP_ERROR:
		return path_is_sampled(path) ? estimate_error_percent(path) : -1;
	case TOP_NET:
	case TOP_EXCLUSIVE:
		return path->values[column == TOP_EXCLUSIVE ? METRIC_EXCLUSIVE : METRIC_NET];
	default:
		return optional_value(view, path, top_metric(column));
	}
}

/* A filter keeps the matching paths with their ancestors and descendants, even folded ones. */
static void hide_rows(struct top_view *view, bool *wanted)
{
	struct path *paths = view->window->paths;
	size_t count = view->window->path_count;

	profile_hide_empty(view->window);
	for (size_t index = 1; index < count; index++)
		wanted[index] =
			!paths[index].hidden && (wanted[paths[index].parent] ||
						 strcasestr(paths[index].title, view->filter));
	for (size_t index = count - 1; index > 0; index--)
		wanted[paths[index].parent] |= wanted[index];
	for (size_t index = 1; index < count; index++)
		paths[index].hidden =
			!wanted[index] || (!view->filter[0] && view->folded[paths[index].parent]);
}

static int arrange(struct top_view *view, struct error *error)
{
	size_t count = view->window->path_count;
	quantity *keys = calloc(count, sizeof(*keys));
	bool *wanted = calloc(count, sizeof(*wanted));
	int result = keys && wanted
			     ? array_reserve(view->folded, view->folded_capacity, count, error)
			     : error_no_memory(error);

	walk_release(&view->rows);
	if (result == 0) {
		hide_rows(view, wanted);
		for (uint32_t index = 1; view->sort != TOP_NAME && index < count; index++)
			keys[index] = top_view_value(view, index, view->sort);
		result = walk_build(&view->rows, view->window, keys, error);
	}
	free(keys);
	free(wanted);
	return result;
}

int top_view_show(struct top_view *view, const struct profile *window, struct error *error)
{
	struct merger *copier;
	int result;

	if (view->paused)
		return 0;
	copier = merger_new(error);
	result = copier ? merger_add(copier, window, NULL, error) : -1;
	if (result == 0) {
		profile_free(view->window);
		view->window = merger_finish(copier);
		result = !view->keep_waits && waits_leave_out(view->window, error)
				 ? -1
				 : arrange(view, error);
	}
	merger_free(copier);
	return result;
}

size_t top_view_selected_row(const struct top_view *view)
{
	for (size_t row = 0; row < view->rows.count; row++)
		if (view->rows.order[row] == view->selected)
			return row;
	return 0;
}

static void type_filter(struct top_view *view, int key)
{
	size_t length = strlen(view->filter);

	if (key == KEY_BACKSPACE || key == KEY_RUBOUT || key == '\b') {
		while (length && (view->filter[--length] & 0xc0) == 0x80)
			;
	} else if (key == KEY_ESCAPE) {
		length = 0;
	} else if (key >= ' ' && key <= UINT8_MAX && length + 1 < sizeof(view->filter)) {
		view->filter[length++] = (char)key;
	}
	view->filter[length] = '\0';
	view->typing_filter = key != KEY_ESCAPE && key != '\n' && key != KEY_ENTER;
}

static long rows_moved_by(int key, long page_rows)
{
	switch (key) {
	case KEY_UP:
	case 'k':
		return -1;
	case KEY_DOWN:
	case 'j':
		return 1;
	case KEY_PPAGE:
		return -page_rows;
	case KEY_NPAGE:
		return page_rows;
	case KEY_HOME:
		return -(long)PROFILE_PATHS_MAX;
	default:
		return key == KEY_END ? PROFILE_PATHS_MAX : 0;
	}
}

static void move_or_fold(struct top_view *view, int key, size_t page_rows)
{
	long row = (long)top_view_selected_row(view) + rows_moved_by(key, (long)page_rows);
	const struct path *path;

	view->selected = view->rows.order[row < 0			 ? 0
					  : row < (long)view->rows.count ? (size_t)row
									 : view->rows.count - 1];
	path = &view->window->paths[view->selected];
	if (key == '\n' || key == KEY_ENTER)
		view->folded[view->selected] = path->child_count && !view->folded[view->selected];
	else if (key == KEY_RIGHT || key == 'l')
		view->folded[view->selected] = false;
	else if ((key == KEY_LEFT || key == 'h') && path->child_count &&
		 !view->folded[view->selected])
		view->folded[view->selected] = true;
	else if ((key == KEY_LEFT || key == 'h') && path->parent)
		view->selected = path->parent;
}

static void step_sort(struct top_view *view, unsigned int step)
{
	do
		view->sort = (view->sort + step) % (TOP_NAME + 1);
	while (!top_view_has(view, view->sort));
}

int top_view_press(struct top_view *view, int key, size_t page_rows, struct error *error)
{
	if (key == KEY_RESIZE)
		return TOP_NOTHING;
	view->message.message[0] = '\0';
	if (view->typing_filter || key == KEY_ESCAPE)
		type_filter(view, key);
	else if (key == 'q' || key == 'w')
		return key == 'q' ? TOP_QUIT : TOP_SAVE;
	else if (key == '/')
		view->typing_filter = true;
	else if (key == 'c')
		view->shows_calls = !view->shows_calls;
	else if (key == 'p' || key == ' ')
		view->paused = !view->paused;
	else if (key == 's' || key == 'S')
		step_sort(view, key == 's' ? 1 : TOP_NAME);
	else if (view->rows.count)
		move_or_fold(view, key, page_rows);
	return view->window && arrange(view, error) ? -1 : TOP_NOTHING;
}

void top_view_release(struct top_view *view)
{
	walk_release(&view->rows);
	profile_free(view->window);
	free(view->folded);
}
