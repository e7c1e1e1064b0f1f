/* SPDX-License-Identifier: MIT */
/* Adds up each target's windows for the length of the interval, and makes an upload of them. */
#ifndef SPANBPF_NET_PUSH_BATCHES_H
#define SPANBPF_NET_PUSH_BATCHES_H

#include "agent/channel/channel.h"
#include "net/push/pusher.h"
#include "profile/merge.h"

/* Start with `pusher` set and the rest zero. */
struct batches {
	struct pusher *pusher;
	struct batch {
		char target[TARGET_NAME_BYTES];
		struct merger *merger;
		int64_t windows, start_unix_nanos, end_unix_nanos;
		int64_t due_nanos; /* when to close it if no window comes, on CLOCK_MONOTONIC */
	} * items;
	size_t count, capacity;
};

/* May change the window, and take its paths. */
void batches_add(struct batches *batches, const struct settings *settings, const char *target,
		 struct profile *window);
/* Turns each batch that is due by that time into an upload. */
void batches_close(struct batches *batches, const struct settings *settings, int64_t now_nanos);

#endif
