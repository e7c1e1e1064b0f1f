/* SPDX-License-Identifier: MIT */
/* What `top` shows, and what its keys do to that. */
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
	TOP_OPTIONAL, /* one for each optional metric */
	TOP_NAME = TOP_OPTIONAL + METRIC_OPTIONAL_KINDS
};
enum top_action {
	TOP_NOTHING,
	TOP_SAVE,
	TOP_QUIT
};

/* All zeros, with `sort` set, is a new one. */
struct top_view {
	struct profile *window; /* a copy, with the session's indexes; NULL until there is one */
	struct walk rows;
	bool *folded; /* by path */
	size_t folded_capacity;
	enum top_column sort;
	uint32_t selected; /* a path, so that it stays selected as rows move */
	size_t first_row;  /* on the screen */
	char filter[128];
	bool typing_filter, paused, ended, keep_waits;
	bool shows_calls;     /* of the selected path, below the rows */
	struct error message; /* shown until the next key */
};

/* Ignored while paused. */
int top_view_show(struct top_view *view, const struct profile *window, struct error *error);
/* Returns an enum top_action, or -1. */
int top_view_press(struct top_view *view, int key, size_t page_rows, struct error *error);
void top_view_release(struct top_view *view);

size_t top_view_selected_row(const struct top_view *view);
/* The metric of an optional column. */
enum metric top_metric(enum top_column column);
bool top_view_has(const struct top_view *view, enum top_column column);
/* Optional times are shares of the path's total, and other flows are for a second. Negative
 * where a path has no such figure. */
quantity top_view_value(const struct top_view *view, uint32_t index, enum top_column column);

#endif
