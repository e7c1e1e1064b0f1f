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

/* `tracee` is the waker's, or NULL if it is an outsider. */
static struct waker waker_of(const struct watched_tracee *tracee, const struct wake_event *wake)
{
	struct waker waker = { .nanos = (int64_t)wake->event.end,
			       .kind = tracee ? WAKER_WATCHED : WAKER_OUTSIDER,
			       .pid = wake->waker_own_pid,
			       .tid = wake->waker_tid };

	if (!tracee) {
		memcpy(waker.command, wake->waker_command, sizeof(waker.command));
		return waker;
	}
	for (int level = 0; level < WAKER_FRAMES; level++) {
		const struct waker_frame *frame = &wake->frames[level];

		waker.paths[level] = engine_path_at(tracee->spans, frame->address);
		waker.starts[level] =
			frame->start ? to_nanos(tracee, frame->address, frame->start) : INT64_MIN;
	}
	waker.paths[WAKER_FRAMES] = accumulator_window(tracee->context->accumulator)
					    ->paths[waker.paths[WAKER_FRAMES - 1]]
					    .parent;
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
						event->kind == EVENT_WOKEN ||
						event->kind == EVENT_WOKEN_FROM_OUTSIDE };

	if (event->kind == EVENT_LONG_CALL) {
		track = TRACK_LONG_CALLS;
		interval.start = to_nanos(tracee, event->address, event->start);
		interval.end = to_nanos(tracee, event->address, event->end);
	} else if (event->kind == EVENT_THROTTLED) {
		const struct throttle_event *throttle = (const void *)event;

		interval.waker = (struct waker){ .kind = WAKER_QUOTA,
						 .quota_nanos = (int64_t)throttle->quota_nanos,
						 .period_nanos = (int64_t)throttle->period_nanos };
	} else if (event->kind == EVENT_CPU_TAKEN) {
		interval.waker = waker_of(waking, wake);
		interval.waker.nanos -= (int64_t)wake->turn_nanos;
	} else if (event->kind == EVENT_WOKEN || event->kind == EVENT_WOKEN_FROM_OUTSIDE) {
		interval.waker = waker_of(waking, wake);
		interval.futex = wake->futex ? path_key(wake->futex, event->pid) >> 1 : 0;
		if (interval.path && blame_wait(tracee, &interval, error))
			return -1;
	}
	return sched_history_add(tracee->history, event->tid, track, &interval, error);
}
