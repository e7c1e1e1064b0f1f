/* SPDX-License-Identifier: MIT */
/* What BPF tells the loader in order, through a ring: the history of each watched thread. */
#ifndef SPANBPF_EVENTS_H
#define SPANBPF_EVENTS_H

#include <spanbpf/trail.h>

#define EVENT_RING_BYTES (8U << 20)
#define WAKER_FRAMES 4

enum event_kind {
	EVENT_BLOCKED,
	EVENT_WOKEN, /* blocked, until a watched thread woke it: struct wake_event */
	EVENT_RUN_QUEUE,
	EVENT_SYSCALL,
	EVENT_LONG_CALL, /* its times are in cycles */
	EVENT_SLOW_CALL, /* struct slow_event */
	EVENT_EXIT,
};

/* Ids are the host's. Times are CLOCK_MONOTONIC. */
struct event {
	uint32_t kind;
	uint32_t pid, tid;
	uint32_t syscall; /* its number plus 1, or 0 */
	uint64_t address; /* of its place */
	uint64_t start, end;
};

struct wake_event {
	struct event event;
	uint64_t futex;
	uint32_t waker_pid, waker_tid;
	/* The waker's open spans, from the innermost. An idle thread has one, with no start. */
	struct waker_frame {
		uint64_t address, start_cycles;
	} frames[WAKER_FRAMES];
};

struct slow_event {
	struct event event;
	struct slow_report report;
	uint64_t count;
	struct trail_call inside[];
};

#endif
