/* SPDX-License-Identifier: MIT */
/* Windows as the network process keeps them: packed, and in the history also compressed. */
#ifndef SPANBPF_NET_HISTORY_KEPT_H
#define SPANBPF_NET_HISTORY_KEPT_H

#include "agent/channel/channel.h"
#include "profile/annotations.h"
#include "profile/profile.h"

struct kept_window {
	struct blob *bytes;
	size_t packed_size; /* what the bytes expand to; 0 if they are not compressed */
	int64_t start_unix_nanos, end_unix_nanos;
	char target[TARGET_NAME_BYTES];
	struct annotations annotations;
};

/* Makes the history's form of a window, which is also given packed. Release it even on failure. */
int kept_window_make(struct kept_window *kept, const char *target, struct profile *window,
		     const struct blob *packed, struct error *error);
/* Returns NULL on failure. */
struct profile *kept_window_read(const struct kept_window *kept, struct error *error);
void kept_window_release(struct kept_window *kept);

/* Start with all zeros. */
struct window_list {
	struct kept_window *items;
	size_t count, capacity, bytes;
};

/* Takes over the window, even on failure. */
int window_list_add(struct window_list *list, struct kept_window *window, struct error *error);
/* Releases all but the first `count` windows. */
void window_list_cut(struct window_list *list, size_t count);
void window_list_sort(struct window_list *list);
/*
 * Adds up one target's windows, which are in order of time. The sum keeps only the longest of their
 * recorded calls. Release it even on failure.
 */
int window_list_sum(const struct window_list *list, struct kept_window *sum, struct error *error);
void window_list_release(struct window_list *list);

#endif
