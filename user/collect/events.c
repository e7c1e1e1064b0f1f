/* SPDX-License-Identifier: MIT */
#include "collect/events.h"

#include "collect/chain.h"
#include "collect/slow_calls.h"
#include "profile/call_list.h"

/* Slow calls are held to their limit after this many. */
#define TRIM_CALLS 4096

static int64_t to_nanos(const struct source *source, const struct collector *collector,
			uint64_t address, uint64_t moment)
{
	return address & PLACE_IS_FUNCTION
		       ? (int64_t)moment
		       : timebase_nanos(&collector->timebase, source->arena.clock, moment);
}

static struct waker waker_of(const struct source *source, const struct collector *collector,
			     const struct wake_event *wake)
{
	struct waker waker = { .nanos = (int64_t)wake->event.end, .tid = wake->waker_tid };

	for (int level = 0; level < WAKER_FRAMES; level++) {
		const struct waker_frame *frame = &wake->frames[level];

		waker.paths[level] = source_path_at(source, frame->address);
		waker.starts[level] =
			frame->start ? to_nanos(source, collector, frame->address, frame->start)
				     : INT64_MIN;
	}
	waker.paths[WAKER_FRAMES] =
		collector->tally.window->paths[waker.paths[WAKER_FRAMES - 1]].parent;
	return waker;
}

static int apply_wake(const struct source *source, struct collector *collector,
		      const struct wake_event *wake, struct stretch *stretch, struct error *error)
{
	const struct source *waking = collector_find_source(collector, (pid_t)wake->waker_pid);
	struct notes **notes = &collector->tally.window->paths[stretch->path].notes;

	if (waking)
		stretch->waker = waker_of(waking, collector, wake);
	stretch->futex = wake->futex ? path_key(wake->futex, wake->event.pid) >> 1 : 0;
	if (stretch->path &&
	    (!notes_make(notes, error) ||
	     chain_blame(&collector->history, &collector->tally, stretch,
			 (int64_t)source->baseline_nanos, &(*notes)->blocked_by, error)))
		return -1;
	return history_add(&collector->history, wake->event.tid, TRACK_ABSENCES, stretch, error);
}

static int apply(struct source *source, struct collector *collector, const struct event *event,
		 struct error *error)
{
	struct history *history = &collector->history;
	struct stretch stretch = { .start = (int64_t)event->start,
				   .end = (int64_t)event->end,
				   .path = source_path_at(source, event->address),
				   .syscall = (uint16_t)event->syscall,
				   .blocked = event->kind == EVENT_BLOCKED ||
					      event->kind == EVENT_WOKEN };

	switch (event->kind) {
	case EVENT_WOKEN:
		return apply_wake(source, collector, (const void *)event, &stretch, error);
	case EVENT_SLOW_CALL:
		return slow_calls_add(source, collector, (const void *)event, error);
	case EVENT_SAMPLE:
	case EVENT_BLOCKED_STACK:
		return samples_add(source, collector, (const void *)event, error);
	case EVENT_RETURN_ADDRESS:
		return function_probes_ask(&source->probes, event->address, error);
	case EVENT_SYSCALL:
		return history_add(history, event->tid, TRACK_SYSCALLS, &stretch, error);
	case EVENT_LONG_CALL:
		stretch.start = to_nanos(source, collector, event->address, event->start);
		stretch.end = to_nanos(source, collector, event->address, event->end);
		return history_add(history, event->tid, TRACK_LONG_CALLS, &stretch, error);
	default:
		return history_add(history, event->tid, TRACK_ABSENCES, &stretch, error);
	}
}

int events_apply(struct collector *collector, struct error *error)
{
	const struct event *event;

	while ((event = watcher_next_event(collector->watcher))) {
		struct source *source = collector_find_source(collector, (pid_t)event->pid);

		if (event->kind == EVENT_EXIT)
			history_note_exit(&collector->history, event->tid, (int64_t)event->end);
		else if (source && apply(source, collector, event, error))
			return -1;
		if (event->kind == EVENT_SLOW_CALL && ++collector->slow_events % TRIM_CALLS == 0 &&
		    call_list_trim(collector->tally.window, error))
			return -1;
	}
	for (struct source *source = collector->sources; source; source = source->next)
		if (!source->ended &&
		    function_probes_answer(&source->probes, &source->modules, &source->process,
					   collector->watcher, error) &&
		    process_thread_is_alive(&source->process))
			return -1;
	return history_sweep(&collector->history,
			     (int64_t)collector->timebase.latest.cycles[SPAN_CLOCK_MONOTONIC],
			     error);
}
