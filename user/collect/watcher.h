/* SPDX-License-Identifier: MIT */
/* A BPF program that sees the whole machine's events, and charges the watched processes' places. */
#ifndef SPANBPF_COLLECT_WATCHER_H
#define SPANBPF_COLLECT_WATCHER_H

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include <spanbpf/charges.h>

enum watcher_kind {
	WATCHER_SCHED,
	WATCHER_FAULTS,
	WATCHER_KINDS
};

struct watcher;

struct watcher_reading {
	struct place *places;
	struct charges *charges; /* cumulative, for each of the places */
	size_t place_count;
	struct absence *absences;
	size_t absence_count;
	uint64_t lost_events; /* since the last reading */
};

struct watcher *watcher_new(enum watcher_kind kind, struct error *error);
void watcher_free(struct watcher *watcher);

int watcher_add_process(struct watcher *watcher, pid_t pid, uint64_t top_offset,
			struct error *error);
/* Also forgets its places and absences. */
void watcher_drop_process(struct watcher *watcher, pid_t pid);

/* Tells of a thread that was blocked before it was watched, unless it has been seen since. */
void watcher_add_absence(struct watcher *watcher, pid_t tid, const struct absence *absence);
/* Takes that back, if it still stands. */
void watcher_drop_absence(struct watcher *watcher, pid_t tid, const struct absence *absence);

/* Good until the next call; NULL on failure. */
const struct watcher_reading *watcher_read(struct watcher *watcher, struct error *error);

#endif
