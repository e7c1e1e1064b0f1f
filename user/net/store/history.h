/* SPDX-License-Identifier: MIT */
/*
 * Recent windows, packed. When they take too much room, old neighbours are added together, so the
 * past gets coarser rather than shorter.
 */
#ifndef SPANBPF_NET_STORE_HISTORY_H
#define SPANBPF_NET_STORE_HISTORY_H

#include "agent/channel/channel.h"

struct kept_window {
	struct blob *packed; /* holds a reference */
	int64_t start_unix_nanos, end_unix_nanos;
	char target[TARGET_NAME_BYTES];
};

/* Start with all zeros. */
struct window_list {
	struct kept_window *items;
	size_t count, capacity, bytes;
};

/* Adds its own reference to the packed window. */
int window_list_add(struct window_list *list, const struct kept_window *window,
		    struct error *error);
void window_list_release(struct window_list *list);

/* Start with all zeros. */
struct history {
	struct window_list *lists; /* one list for each target that has windows */
	size_t count, capacity;
	int64_t evicted; /* how many windows were dropped early to save room */
};

int history_add(struct history *history, const struct kept_window *window, struct error *error);
void history_trim(struct history *history, int64_t oldest_unix_nanos, size_t bytes_max);
size_t history_bytes(const struct history *history);
void history_release(struct history *history);

/*
 * Lists the windows that overlap the range, in order of time. If `from_unix_nanos` is above
 * `to_unix_nanos`, lists the last window of each target.
 */
int history_select(const struct history *history, const char *target, int64_t from_unix_nanos,
		   int64_t to_unix_nanos, struct window_list *list, struct error *error);

#endif
