/* SPDX-License-Identifier: MIT */
/*
 * What each watched thread did lately, from the kernel's events. It is bounded: the oldest are
 * forgotten. Times are CLOCK_MONOTONIC, and threads go by the host's ids.
 */
#ifndef SPANBPF_COLLECT_CAUSES_SCHED_HISTORY_H
#define SPANBPF_COLLECT_CAUSES_SCHED_HISTORY_H

#include "base/key_table.h"

#include <stdbool.h>

#include <spanbpf/events.h>

/* A thread at the moment that it woke another. */
struct waker {
	int64_t nanos;
	uint32_t tid; /* 0: none */
	/* Its open spans from the innermost; the last is taken to have been open for ever. */
	uint32_t paths[WAKER_FRAMES + 1];
	int64_t starts[WAKER_FRAMES];
};

struct stretch {
	int64_t start, end;
	uint32_t path;
	uint16_t syscall; /* its number plus 1, or 0 */
	bool blocked;	  /* of an absence; else it was on a run queue */
	uint64_t futex;	  /* what it was blocked on, as a key that includes the process; or 0 */
	struct waker waker;
};

enum track_kind {
	TRACK_ABSENCES,
	TRACK_SYSCALLS,
	TRACK_LONG_CALLS,
	TRACK_KINDS
};

/* Stretches in the order of their ends. */
struct track {
	struct stretch *ring;
	size_t capacity; /* a power of two */
	size_t first, count;
	int64_t forgotten_until;
};

struct thread_history {
	uint32_t tid;
	int64_t exit_nanos; /* 0 while it lives */
	struct track tracks[TRACK_KINDS];
};

#define FUTEX_WAKES 64

/* The latest wake-ups from one futex. */
struct futex_history {
	uint64_t futex, count;
	struct waker wakers[FUTEX_WAKES];
};

/* All zeros is a new one. */
struct sched_history {
	KEYED_ARRAY(struct thread_history) threads;
	struct futex_history *futexes;
	size_t stretches, exited;
};

int sched_history_add(struct sched_history *history, uint32_t tid, enum track_kind kind,
		      const struct stretch *stretch, struct error *error);
void sched_history_note_exit(struct sched_history *history, uint32_t tid, int64_t nanos);
/* Forgets threads that exited a while before now. */
int sched_history_sweep(struct sched_history *history, int64_t now_nanos, struct error *error);
void sched_history_release(struct sched_history *history);

/* An empty one if the thread is not known. Good until the history changes. */
const struct track *sched_history_track(const struct sched_history *history, uint32_t tid,
					enum track_kind kind);
/* NULL if none is remembered. */
const struct futex_history *sched_history_futex(const struct sched_history *history,
						uint64_t futex);

/* Index 0 is the oldest. */
const struct stretch *track_at(const struct track *track, size_t index);
/* How many stretches had ended by then. */
size_t track_ended_by(const struct track *track, int64_t nanos);

#endif
