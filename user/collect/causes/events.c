/* SPDX-License-Identifier: MIT */
#include "collect/causes/events.h"

#include "collect/causes/chain.h"

#include <spanbpf/functions.h>

/* A span that the kernel keeps is timed in nanoseconds, and one in an arena is timed in cycles. */
static int64_t to_nanos(const struct watched_tracee *tracee, uint64_t span_address, uint64_t moment)
{
	return span_address & SPAN_ADDRESS_IN_KERNEL ? (int64_t)moment
						     : watched_tracee_nanos(tracee, moment);
}

static struct waker waker_of(const struct watched_tracee *tracee, const struct wake_event *wake)
{
	const struct profile *window = accumulator_window(tracee->context->accumulator);
	struct waker waker = { .nanos = (int64_t)wake->event.end, .tid = wake->waker_tid };

	for (int level = 0; level < WAKER_FRAMES; level++) {
		const struct waker_frame *frame = &wake->frames[level];

		waker.paths[level] = engine_path_at(tracee->spans, frame->address);
		waker.starts[level] =
			frame->start ? to_nanos(tracee, frame->address, frame->start) : INT64_MIN;
	}
	waker.paths[WAKER_FRAMES] = window->paths[waker.paths[WAKER_FRAMES - 1]].parent;
	return waker;
}

static int blame_wait(const struct watched_tracee *tracee, const struct interval *wait,
		      struct error *error)
{
	struct accumulator *accumulator = tracee->context->accumulator;
	struct notes *notes =
		notes_make(&accumulator_window(accumulator)->paths[wait->path].notes, error);

	return notes ? chain_blame(tracee->history, accumulator, wait,
				   (int64_t)tracee->baseline_nanos, &notes->blocked_by, error)
		     : -1;
}

int events_add(const struct watched_tracee *tracee, const struct watched_tracee *waking,
	       const struct event *event, struct error *error)
{
	const struct wake_event *wake = (const void *)event;
	enum track_kind track = event->kind == EVENT_SYSCALL ? TRACK_SYSCALLS : TRACK_ABSENCES;
	struct interval interval = { .start = (int64_t)event->start,
				     .end = (int64_t)event->end,
				     .path = engine_path_at(tracee->spans, event->address),
				     .syscall = (uint16_t)event->syscall,
				     .blocked = event->kind == EVENT_BLOCKED ||
						event->kind == EVENT_WOKEN };

	if (event->kind == EVENT_LONG_CALL) {
		track = TRACK_LONG_CALLS;
		interval.start = to_nanos(tracee, event->address, event->start);
		interval.end = to_nanos(tracee, event->address, event->end);
	} else if (event->kind == EVENT_WOKEN) {
		if (waking)
			interval.waker = waker_of(waking, wake);
		interval.futex = wake->futex ? path_key(wake->futex, event->pid) >> 1 : 0;
		if (interval.path && blame_wait(tracee, &interval, error))
			return -1;
	}
	return sched_history_add(tracee->history, event->tid, track, &interval, error);
}
