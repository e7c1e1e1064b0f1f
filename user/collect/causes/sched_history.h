/* SPDX-License-Identifier: MIT */
/*
 * What each watched thread has done lately, from the kernel's events. The history is bounded, and
 * forgets the oldest first. Times are on CLOCK_MONOTONIC, and threads have the host's ids.
 */
#ifndef SPANBPF_COLLECT_CAUSES_SCHED_HISTORY_H
#define SPANBPF_COLLECT_CAUSES_SCHED_HISTORY_H

#include "base/key_table.h"

#include <stdbool.h>

#include <spanbpf/events.h>

enum waker_kind {
	WAKER_NONE,
	WAKER_WATCHED,
	WAKER_OUTSIDER,
	WAKER_QUOTA
};

/* What ended a wait: the thread that woke the waiter or left it a CPU, or a quota. */
struct waker {
	int64_t nanos; /* when it did so */
	enum waker_kind kind;
	uint32_t pid, tid;
	/* The waker's open spans, innermost first. The last is taken to have been open for ever. */
	uint32_t paths[WAKER_FRAMES + 1];
	union {
		int64_t starts[WAKER_FRAMES];
		struct {
			int64_t quota_nanos, period_nanos;
		};
	};
	char command[COMMAND_BYTES]; /* a watched thread's name, or an outsider's command */
	struct request_id {
		uint64_t id;
		int64_t since; /* the start of the span that has the id, or 0 if none has */
	} request;
};

struct interval {
	int64_t start, end;
	uint32_t path;
	uint16_t syscall; /* the system call's number plus 1, or 0 */
	bool blocked;	  /* for time off a CPU: false if it was on a run queue */
	union {
		uint64_t futex; /* what it was blocked on, as a key that includes the process; or 0
				 */
		int64_t turn_start; /* on a run queue: since when the waker had had the CPU */
	};
	struct waker waker; /* of a long call, only `request` is set */
};

enum track_kind {
	TRACK_ABSENCES,
	TRACK_SYSCALLS,
	TRACK_LONG_CALLS,
	TRACK_KINDS
};

/* One kind of a thread's intervals, in the order of their ends. */
struct track {
	struct interval *ring;
	size_t capacity; /* a power of two */
	size_t first, count;
	int64_t forgotten_until;
};

struct thread_history {
	uint32_t tid;
	int64_t exit_nanos; /* 0 until it exits */
	struct track tracks[TRACK_KINDS];
};

#define FUTEX_WAKES 64

/* The latest wake-ups from one futex. */
struct futex_history {
	uint64_t futex, count;
	struct waker wakers[FUTEX_WAKES];
};

/* Start with all zeros. */
struct sched_history {
	KEYED_ARRAY(struct thread_history) threads;
	struct futex_history *futexes;
	size_t intervals, exited;
};

int sched_history_add(struct sched_history *history, uint32_t tid, enum track_kind kind,
		      const struct interval *interval, struct error *error);
void sched_history_note_exit(struct sched_history *history, uint32_t tid, int64_t nanos);
/* Forgets threads that exited a while before now. */
int sched_history_sweep(struct sched_history *history, int64_t now_nanos, struct error *error);
void sched_history_release(struct sched_history *history);

/* Returns an empty track for an unknown thread. The result lasts until the history changes. */
const struct track *sched_history_track(const struct sched_history *history, uint32_t tid,
					enum track_kind kind);
/* Returns NULL if no wake-up on that futex is remembered. */
const struct futex_history *sched_history_futex(const struct sched_history *history,
						uint64_t futex);

/* Index 0 is the oldest. */
const struct interval *track_at(const struct track *track, size_t index);
/* Returns how many of the intervals had ended by then. */
size_t track_ended_by(const struct track *track, int64_t nanos);

#endif
