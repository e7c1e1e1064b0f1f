/* SPDX-License-Identifier: MIT */
#include "collect/causes/causes.h"

#include "collect/causes/charges.h"
#include "collect/causes/consumers.h"
#include "collect/causes/events.h"
#include "collect/causes/samples.h"
#include "collect/causes/sleepers.h"
#include "collect/causes/slow_calls.h"
#include "collect/causes/stuck_threads.h"
#include "profile/call_list.h"

#include <math.h>
#include <stdlib.h>

/* The window's slow calls are cut back to their limit each time that this many more have come. */
#define TRIM_CALLS 4096
/* The rate of the samples for --why, unless --stacks gives one. */
#define WHY_HERTZ 997

struct books {
	struct books *next;
	struct watched_tracee tracee;
	struct charge_book charges;
	struct sample_book *samples; /* NULL without --stacks or --why */
	struct call_samples call_samples;
};

struct causes {
	struct session_context *context;
	struct watcher *watcher;
	struct books *first;
	struct sched_history history;
	const struct watcher_reading *reading;
	uint64_t slow_events;
};

struct watcher_request causes_request(const struct session_options *options)
{
	bool slow = options->slow.count || options->why, stacks = options->stack_hertz > 0;

	return (struct watcher_request){
		.watches =
			(options->sched ? WATCH_SCHED : 0) |
			(options->syscalls || (slow && options->why != WHY_LIGHT) ? WATCH_SYSCALLS
										  : 0) |
			(options->faults ? WATCH_FAULTS : 0) |
			(options->counters ? WATCH_COUNTERS : 0) | (slow ? WATCH_SLOW : 0) |
			(stacks		? WATCH_STACKS
			 : options->why ? WATCH_CALL_SAMPLES
					: 0),
		.syscalls_are_leaves = options->syscalls,
		.kernel_stacks = options->kernel_stacks && stacks,
		.sample_nanos = (uint64_t)llrint(NANOS_PER_SECOND /
						 (stacks ? options->stack_hertz : WHY_HERTZ))
	};
}

struct causes *causes_new(struct session_context *context, struct error *error)
{
	struct causes *causes = calloc(1, sizeof(*causes));

	if (causes)
		*causes = (struct causes){ .context = context, .watcher = context->watcher };
	else
		(void)error_no_memory(error);
	return causes;
}

void causes_free(struct causes *causes)
{
	if (causes)
		sched_history_release(&causes->history);
	free(causes);
}

static struct books *find_books(const struct causes *causes, pid_t pid)
{
	struct books *books = causes->first;

	while (books && books->tracee.pid != pid)
		books = books->next;
	return books;
}

static struct books *add_books(struct causes *causes, const struct engine_tracee *spans,
			       struct error *error)
{
	struct books *books = malloc(sizeof(*books));

	if (!books) {
		(void)error_no_memory(error);
		return NULL;
	}
	*books = (struct books){ .next = causes->first,
				 .tracee = { .context = causes->context,
					     .history = &causes->history,
					     .call_samples = &books->call_samples,
					     .spans = spans,
					     .pid = tracee_pid(spans->tracee) } };
	causes->first = books;
	books->call_samples.period_nanos = (int64_t)causes->watcher->sample_nanos;
	if (!(causes->watcher->watches & WATCHES_WITH_SAMPLES))
		return books;
	books->samples = samples_new(&books->tracee, error);
	return books->samples ? books : NULL;
}

int causes_watch(struct causes *causes, const struct engine_tracee *spans, struct error *error)
{
	const struct runtime_facts *runtime = tracee_runtime(spans->tracee);
	struct books *books = find_books(causes, tracee_pid(spans->tracee));
	struct watched_process offsets = { .owner = (uint32_t)tracee_pid(spans->tracee),
					   .passes_to_children = spans->covers_children,
					   .heirs_owner = (uint64_t)spans->heirs_owner };

	if (runtime) {
		offsets.family = runtime->semaphores_address;
		offsets.top_offset = runtime->top_offset;
		offsets.long_calls_offset = runtime->long_calls_offset;
	}
	if (!books)
		books = add_books(causes, spans, error);
	if (!books ||
	    causes->watcher->type->add_process(causes->watcher, books->tracee.pid, &offsets, error))
		return -1;
	return sleepers_seed(&books->tracee, &offsets, error);
}

void causes_forget(struct causes *causes, const struct tracee *tracee)
{
	struct books **link = &causes->first, *books;

	while (*link && (*link)->tracee.pid != tracee_pid(tracee))
		link = &(*link)->next;
	books = *link;
	if (!books)
		return;
	*link = books->next;
	causes->watcher->type->drop_process(causes->watcher, books->tracee.pid);
	samples_free(books->samples);
	call_samples_release(&books->call_samples);
	charges_release(&books->charges);
	free(books);
}

int causes_read(struct causes *causes, struct error *error)
{
	struct accumulator *accumulator = causes->context->accumulator;

	causes->reading = causes->watcher->type->read(causes->watcher, error);
	if (!causes->reading ||
	    accumulator_lose(accumulator, LOSS_KERNEL_EVENTS, causes->reading->lost_events, error))
		return -1;
	return accumulator_lose(accumulator, LOSS_SLOW_CALLS, causes->reading->lost_slow_calls,
				error);
}

int causes_apply(struct causes *causes, const struct snapshot *snapshot, struct error *error)
{
	bool is_baseline = snapshot_is_baseline(snapshot);

	for (struct books *books = causes->first; books; books = books->next) {
		struct watched_tracee *tracee = &books->tracee;
		int64_t last_nanos = (int64_t)tracee->captured_nanos;

		if (!snapshot_includes(snapshot, tracee->spans->tracee))
			continue;
		tracee->captured_nanos = snapshot->now.cycles[SPAN_CLOCK_MONOTONIC];
		if (is_baseline)
			tracee->baseline_nanos = tracee->captured_nanos;
		if (charges_apply(&books->charges, tracee, causes->reading, is_baseline, error) ||
		    (books->samples && !is_baseline &&
		     samples_add_waiting(books->samples, causes->reading, error)))
			return -1;
		if (!is_baseline && (stuck_threads_note(tracee, causes->reading, error) ||
				     consumers_note_slowest(tracee, last_nanos, error)))
			return -1;
	}
	return 0;
}

static int take_slow_call(struct causes *causes, const struct books *books,
			  const struct event *event, struct error *error)
{
	if (slow_calls_add(&books->tracee, books->samples, (const void *)event, error))
		return -1;
	return ++causes->slow_events % TRIM_CALLS
		       ? 0
		       : call_list_trim(accumulator_window(causes->context->accumulator),
					SLOW_STEPS_MAX, error);
}

int causes_take_event(struct causes *causes, const struct event *event, struct error *error)
{
	const struct books *books = find_books(causes, (pid_t)event->pid), *waking = NULL;

	if (event->kind == EVENT_EXIT)
		sched_history_note_exit(&causes->history, event->tid, (int64_t)event->end);
	if (event->kind == EVENT_SLOW_CALL && !books)
		return accumulator_lose(causes->context->accumulator, LOSS_SLOW_CALLS, 1, error);
	if (event->kind == EVENT_EXIT || !books)
		return 0;
	if (event->kind == EVENT_SLOW_CALL)
		return take_slow_call(causes, books, event, error);
	if (event->kind == EVENT_SAMPLE || event->kind == EVENT_BLOCKED_STACK)
		return samples_add(books->samples, (const void *)event, error);
	if (event->kind == EVENT_WOKEN || event->kind == EVENT_CPU_TAKEN)
		waking = find_books(causes, (pid_t)((const struct wake_event *)event)->waker_pid);
	return events_add(&books->tracee, waking ? &waking->tracee : NULL, event, error);
}

int causes_finish_events(struct causes *causes, struct error *error)
{
	const struct instant *latest = &causes->context->timebase.latest;

	for (struct books *books = causes->first; books; books = books->next)
		if (books->samples && samples_flush(books->samples, error))
			return -1;
	return sched_history_sweep(&causes->history, (int64_t)latest->cycles[SPAN_CLOCK_MONOTONIC],
				   error);
}
