/* SPDX-License-Identifier: MIT */
/* The state of the screen of `top`, and how each key changes it. top_draw.h draws that state. */
#ifndef SPANBPF_CLI_TOP_TOP_VIEW_H
#define SPANBPF_CLI_TOP_TOP_VIEW_H

#include "profile/walk.h"

#include <sys/types.h>

enum top_column {
	TOP_RATE,
	TOP_NET,
	TOP_EXCLUSIVE,
	TOP_MEAN,
	TOP_P99,
	TOP_MAX,
	TOP_AGE,
	TOP_OPEN,
	TOP_ERROR,
	TOP_OPTIONAL, /* the first of a run of columns, one for each optional metric */
	TOP_NAME = TOP_OPTIONAL + METRIC_OPTIONAL_KINDS
};
enum top_action {
	TOP_NOTHING,
	TOP_SAVE,
	TOP_QUIT
};

/* Start with all zeros, and set `sort`. */
struct top_view {
	struct profile *window; /* a copy with the session's path indexes; NULL at first */
	struct walk rows;
	bool *folded; /* by path */
	size_t folded_capacity;
	enum top_column sort;
	uint32_t selected; /* a path's index, so the selection follows it as rows move */
	size_t first_row;  /* the row at the top of the screen */
	char filter[128];
	bool typing_filter, paused, ended, keep_waits;
	bool shows_calls;     /* the selected path's longest calls are shown */
	struct error message; /* shown until the next key */
};

/* Copies the window into the view. Does nothing while the view is paused. */
int top_view_show(struct top_view *view, const struct profile *window, struct error *error);
/* Returns an enum top_action, or -1. */
int top_view_press(struct top_view *view, int key, size_t page_rows, struct error *error);
void top_view_release(struct top_view *view);

size_t top_view_selected_row(const struct top_view *view);
/* The metric of an optional column. */
enum metric top_metric(enum top_column column);
bool top_view_has(const struct top_view *view, enum top_column column);
/*
 * The number in one cell, or a negative number if the path has no such figure. An optional time is
 * a percentage of the path's total, and an optional count is a rate per second.
 */
quantity top_view_value(const struct top_view *view, uint32_t index, enum top_column column);

#endif
