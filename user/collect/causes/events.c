/* SPDX-License-Identifier: MIT */
#include "collect/causes/events.h"

#include "collect/causes/chain.h"
#include "collect/causes/slow_calls.h"
#include "profile/call_list.h"

/* Slow calls are held to their limit after this many. */
#define TRIM_CALLS 4096

static int64_t to_nanos(const struct tracee *tracee, const struct collector *collector,
			uint64_t address, uint64_t moment)
{
	return address & SPAN_ADDRESS_IN_KERNEL
		       ? (int64_t)moment
		       : timebase_nanos(&collector->timebase, tracee->arena.clock, moment);
}

static struct waker waker_of(const struct tracee *tracee, const struct collector *collector,
			     const struct wake_event *wake)
{
	struct waker waker = { .nanos = (int64_t)wake->event.end, .tid = wake->waker_tid };

	for (int level = 0; level < WAKER_FRAMES; level++) {
		const struct waker_frame *frame = &wake->frames[level];

		waker.paths[level] = tracee_path_at(tracee, frame->address);
		waker.starts[level] =
			frame->start ? to_nanos(tracee, collector, frame->address, frame->start)
				     : INT64_MIN;
	}
	waker.paths[WAKER_FRAMES] =
		collector->accumulator.window->paths[waker.paths[WAKER_FRAMES - 1]].parent;
	return waker;
}

static int apply_wake(const struct tracee *tracee, struct collector *collector,
		      const struct wake_event *wake, struct stretch *stretch, struct error *error)
{
	const struct tracee *waking = collector_find_tracee(collector, (pid_t)wake->waker_pid);
	struct notes **notes = &collector->accumulator.window->paths[stretch->path].notes;

	if (waking)
		stretch->waker = waker_of(waking, collector, wake);
	stretch->futex = wake->futex ? path_key(wake->futex, wake->event.pid) >> 1 : 0;
	if (stretch->path &&
	    (!notes_make(notes, error) ||
	     chain_blame(&collector->history, &collector->accumulator, stretch,
			 (int64_t)tracee->baseline_nanos, &(*notes)->blocked_by, error)))
		return -1;
	return history_add(&collector->history, wake->event.tid, TRACK_ABSENCES, stretch, error);
}

static int apply(struct tracee *tracee, struct collector *collector, const struct event *event,
		 struct error *error)
{
	struct history *history = &collector->history;
	struct stretch stretch = { .start = (int64_t)event->start,
				   .end = (int64_t)event->end,
				   .path = tracee_path_at(tracee, event->address),
				   .syscall = (uint16_t)event->syscall,
				   .blocked = event->kind == EVENT_BLOCKED ||
					      event->kind == EVENT_WOKEN };

	switch (event->kind) {
	case EVENT_WOKEN:
		return apply_wake(tracee, collector, (const void *)event, &stretch, error);
	case EVENT_SLOW_CALL:
		return slow_calls_add(tracee, collector, (const void *)event, error);
	case EVENT_SAMPLE:
	case EVENT_BLOCKED_STACK:
		return samples_add(tracee, collector, (const void *)event, error);
	case EVENT_RETURN_ADDRESS:
		return function_probes_ask(&tracee->probes, event->address, error);
	case EVENT_SYSCALL:
		return history_add(history, event->tid, TRACK_SYSCALLS, &stretch, error);
	case EVENT_LONG_CALL:
		stretch.start = to_nanos(tracee, collector, event->address, event->start);
		stretch.end = to_nanos(tracee, collector, event->address, event->end);
		return history_add(history, event->tid, TRACK_LONG_CALLS, &stretch, error);
	default:
		return history_add(history, event->tid, TRACK_ABSENCES, &stretch, error);
	}
}

int events_apply(struct collector *collector, struct error *error)
{
	const struct event *event;

	while ((event = watcher_next_event(collector->watcher))) {
		struct tracee *tracee = collector_find_tracee(collector, (pid_t)event->pid);

		if (event->kind == EVENT_EXIT)
			history_note_exit(&collector->history, event->tid, (int64_t)event->end);
		else if (tracee && apply(tracee, collector, event, error))
			return -1;
		if (event->kind == EVENT_SLOW_CALL && ++collector->slow_events % TRIM_CALLS == 0 &&
		    call_list_trim(collector->accumulator.window, error))
			return -1;
	}
	for (struct tracee *tracee = collector->tracees; tracee; tracee = tracee->next)
		if (!tracee->ended &&
		    function_probes_answer(&tracee->probes, &tracee->modules, &tracee->process,
					   collector->watcher, error) &&
		    process_thread_is_alive(&tracee->process))
			return -1;
	return history_sweep(&collector->history,
			     (int64_t)collector->timebase.latest.cycles[SPAN_CLOCK_MONOTONIC],
			     error);
}
