/* SPDX-License-Identifier: MIT */
/*
 * Recent windows, packed. When they take too much room, old neighbours are added together, so the
 * past gets coarser rather than shorter.
 */
#ifndef SPANBPF_NET_STORE_HISTORY_H
#define SPANBPF_NET_STORE_HISTORY_H

#include "agent/channel/channel.h"

struct kept_window {
	struct blob *packed; /* held */
	int64_t start_unix_nanos, end_unix_nanos;
	char target[TARGET_NAME_BYTES];
};

/* All zeros is an empty one. */
struct window_list {
	struct kept_window *items;
	size_t count, capacity, bytes;
};

/* Takes its own hold. */
int window_list_add(struct window_list *list, const struct kept_window *window,
		    struct error *error);
void window_list_release(struct window_list *list);

/* All zeros is an empty one. */
struct history {
	struct window_list *lanes; /* one for each target; none is empty for long */
	size_t count, capacity;
	int64_t evicted; /* windows that went for want of room, before their time */
};

int history_add(struct history *history, const struct kept_window *window, struct error *error);
void history_trim(struct history *history, int64_t oldest_unix_nanos, size_t bytes_max);
size_t history_bytes(const struct history *history);
void history_release(struct history *history);

/* Those that reach into the range, in order of time. With `from` above `to`, each lane's last. */
int history_select(const struct history *history, const char *target, int64_t from_unix_nanos,
		   int64_t to_unix_nanos, struct window_list *list, struct error *error);

#endif
