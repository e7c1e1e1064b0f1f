/* SPDX-License-Identifier: MIT */
#include "collect/causes/events.h"

#include "collect/causes/chain.h"
#include "collect/counters/syscall_names.h"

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

	memcpy(waker.command, wake->waker_command, sizeof(waker.command));
	if (!tracee)
		return waker;
	if (wake->id_start)
		waker.request = (struct request_id){ wake->id,
						     watched_tracee_nanos(tracee, wake->id_start) };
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

/* Adds an absence to its path's lists. */
static int note_absence(const struct watched_tracee *tracee, uint32_t tid,
			const struct interval *wait, struct error *error)
{
	struct accumulator *accumulator = tracee->context->accumulator;
	struct path *path = &accumulator_window(accumulator)->paths[wait->path];
	int64_t from = (int64_t)tracee->baseline_nanos;
	bool explains = tracee->context->options->why && path->kind != PATH_WAIT;
	bool has_name = explains && wait->blocked && wait->syscall && wait->end > from;
	bool has_waker = wait->waker.kind != WAKER_NONE && (wait->blocked || explains);
	struct blame name = { .activity = ACTIVITY_BLOCKED,
			      .nanos = (double)(wait->end -
						(wait->start > from ? wait->start : from)) };
	struct interval whole = *wait;

	if (!wait->path || !(has_name || has_waker))
		return 0;
	if (!notes_make(&path->notes, error))
		return -1;
	syscall_name(has_name ? wait->syscall : 0, name.syscall);
	if (has_name && blame_add(&path->notes->own[OWN_BLOCKED_IN], &name, error))
		return -1;
	if (has_waker && explains)
		whole.start = chain_first_try(
			sched_history_track(tracee->history, tid, TRACK_ABSENCES), wait);
	return chain_blame(tracee->history, accumulator, &whole, from,
			   wait->blocked ? &path->notes->blocked_by
					 : &path->notes->own[OWN_CPU_TAKEN_BY],
			   error);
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

	if (event->kind == EVENT_LONG_CALL || event->kind == EVENT_LONG_CALL_WITH_ID) {
		track = TRACK_LONG_CALLS;
		interval.start = to_nanos(tracee, event->address, event->start);
		interval.end = to_nanos(tracee, event->address, event->end);
		if (event->kind == EVENT_LONG_CALL_WITH_ID)
			interval.waker.request =
				(struct request_id){ ((const struct long_call_event *)event)->id,
						     interval.start };
	} else if (event->kind == EVENT_THROTTLED) {
		const struct throttle_event *throttle = (const void *)event;

		interval.waker = (struct waker){ .kind = WAKER_QUOTA,
						 .quota_nanos = (int64_t)throttle->quota_nanos,
						 .period_nanos = (int64_t)throttle->period_nanos };
	} else if (event->kind == EVENT_CPU_TAKEN) {
		interval.waker = waker_of(waking, wake);
		interval.turn_start = interval.end - (int64_t)wake->turn_nanos;
	} else if (event->kind == EVENT_WOKEN || event->kind == EVENT_WOKEN_FROM_OUTSIDE) {
		interval.waker = waker_of(waking, wake);
		interval.futex = wake->futex ? path_key(wake->futex, event->pid) >> 1 : 0;
	}
	if (track == TRACK_ABSENCES && note_absence(tracee, event->tid, &interval, error))
		return -1;
	return sched_history_add(tracee->history, event->tid, track, &interval, error);
}
