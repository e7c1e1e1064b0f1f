/* SPDX-License-Identifier: MIT */
#include "collect/session/collector.h"

#include "base/array.h"
#include "collect/causes/events.h"
#include "collect/kernel/machine.h"
#include "collect/tracee/tracee.h"

#include <math.h>
#include <sys/epoll.h>
#include <unistd.h>

/* A capture during which the loader was off its CPU this much longer than on it is taken again. */
#define CAPTURE_GAP_NANOS_MAX 100000
#define CAPTURE_TRIES 4

static struct watcher_request request_for(const struct session_options *options)
{
	bool functions = options->functions.probed.count, stacks = options->stack_hertz > 0;
	bool slow = (options->slow.count || options->why) && !functions;

	return (struct watcher_request){
		(options->sched ? WATCH_SCHED : 0) |
			(options->syscalls || slow ? WATCH_SYSCALLS : 0) |
			(options->faults ? WATCH_FAULTS : 0) |
			(options->counters ? WATCH_COUNTERS : 0) | (slow ? WATCH_SLOW : 0) |
			(functions ? WATCH_FUNCTIONS : 0) | (stacks ? WATCH_STACKS : 0),
		options->syscalls,
		stacks ? (uint64_t)llrint(NANOS_PER_SECOND / options->stack_hertz) : 0
	};
}

static int start_functions(struct collector *collector, struct error *error)
{
	struct watch_globals *globals = watcher_globals(collector->watcher);
	double trap_nanos[2];

	collector->spans = &collector->names;
	collector->matched = calloc(collector->options->functions.probed.count, sizeof(bool));
	if (!collector->matched)
		return error_no_memory(error);
	if (accumulator_init(&collector->names, false, false, error) ||
	    function_probes_calibrate(collector->watcher, trap_nanos, error))
		return -1;
	globals->per_thread = collector->options->per_thread;
	globals->long_call_nanos = collector->options->sched ? LONG_CALL_NANOS : 0;
	ledger_programs_use_program(collector->kernel, PROBE_COUNT, NULL);
	ledger_programs_use_program(collector->kernel, PROBE_ENTER,
				    watcher_program(collector->watcher, "on_span_enter"));
	ledger_programs_use_program(collector->kernel, PROBE_LEAVE,
				    watcher_program(collector->watcher, "on_span_leave"));
	collector->accumulator.window->calibration.trap_nanos = trap_nanos[0];
	collector->functions = function_tree_new(collector->watcher, trap_nanos, error);
	return collector->functions ? 0 : -1;
}

static int start_watcher(struct collector *collector, struct error *error)
{
	struct watcher_request request = request_for(collector->options);
	const struct watch_programs *programs;

	if (!request.watches)
		return 0;
	collector->watcher = watcher_new(&request, &collector->warnings, error);
	if (!collector->watcher)
		return -1;
	programs = watcher_programs(collector->watcher);
	/* These are not extra columns, but the whole job. */
	if (request.watches & ~programs->watches & (WATCH_FUNCTIONS | WATCH_STACKS))
		return error_set(error, "%s",
				 collector->warnings.items[collector->warnings.count - 1].message);
	collector->accumulator.window->metrics |= programs->metrics;
	ledger_programs_use_program(collector->kernel, PROBE_SLOW,
				    watcher_program(collector->watcher, "on_slow"));
	if (epoll_ctl(collector->alarms, EPOLL_CTL_ADD, watcher_descriptor(collector->watcher),
		      &(struct epoll_event){ .events = EPOLLIN | EPOLLET }) != 0)
		return error_from_errno(error, "watch the BPF ring buffer");
	return request.watches & WATCH_FUNCTIONS ? start_functions(collector, error) : 0;
}

int collector_start(struct collector *collector, const struct session_options *options,
		    struct error *error)
{
	bool every_event = options->every_event && !options->functions.probed.count;

	*collector = (struct collector){ .options = options,
					 .alarms = epoll_create1(EPOLL_CLOEXEC),
					 .spans = &collector->accumulator };
	if (collector->alarms < 0)
		return error_from_errno(error, "make an epoll set");
	if (machine_is_ready(error) ||
	    accumulator_init(&collector->accumulator, every_event, options->per_thread, error))
		return -1;
	collector->accumulator.window->metrics |= options->sampled ? METRICS_SAMPLED : 0;
	timebase_start(&collector->timebase);
	collector->closer = closer_new(error);
	collector->kernel = collector->closer ? ledger_programs_new(every_event, error) : NULL;
	return collector->kernel ? start_watcher(collector, error) : -1;
}

struct tracee *collector_find_tracee(const struct collector *collector, pid_t pid)
{
	struct tracee *tracee = collector->tracees;

	while (tracee && tracee->process.pid != pid)
		tracee = tracee->next;
	return tracee;
}

static void drop_tracee(struct collector *collector, struct tracee **link)
{
	struct tracee *tracee = *link;

	*link = tracee->next;
	epoll_ctl(collector->alarms, EPOLL_CTL_DEL, tracee->process.pidfd, NULL);
	tracee_free(tracee, collector);
}

void collector_release(struct collector *collector)
{
	while (collector->tracees)
		drop_tracee(collector, &collector->tracees);
	closer_free(collector->closer);
	function_tree_free(collector->functions);
	watcher_free(collector->watcher);
	history_release(&collector->history);
	ledger_programs_free(collector->kernel);
	accumulator_release(&collector->accumulator);
	accumulator_release(&collector->names);
	free(collector->matched);
	if (collector->alarms >= 0)
		close(collector->alarms);
}

static int read_watcher(struct collector *collector, struct error *error)
{
	collector->reading = watcher_read(collector->watcher, error);
	if (!collector->reading || accumulator_lose(&collector->accumulator, LOSS_KERNEL_EVENTS,
						    collector->reading->lost_events, error))
		return -1;
	return accumulator_lose(&collector->accumulator, LOSS_SLOW_CALLS,
				collector->reading->lost_slow_calls, error);
}

int collector_capture(struct collector *collector, struct tracee *first, struct instant *now,
		      struct error *error)
{
	if (collector->functions && function_tree_read_calls(collector->functions, error))
		return -1;
	/* Just before the capture, which has every node that they name, and may find an exit. */
	if (collector->watcher && watcher_drain(collector->watcher, error))
		return -1;
	for (int attempt = 0; attempt < CAPTURE_TRIES; attempt++) {
		int64_t on_cpu = -clock_nanos(CLOCK_THREAD_CPUTIME_ID), start;

		*now = instant_now();
		start = (int64_t)now->cycles[SPAN_CLOCK_MONOTONIC];
		timebase_refine(&collector->timebase, now);
		if (collector->functions &&
		    function_tree_capture(collector->functions, start, error))
			return -1;
		for (struct tracee *tracee = first; tracee; tracee = tracee->next)
			if (tracee_capture(tracee, &collector->timebase, now, error))
				return -1;
		on_cpu += clock_nanos(CLOCK_THREAD_CPUTIME_ID);
		if (clock_nanos(CLOCK_MONOTONIC) - start < 2 * on_cpu + CAPTURE_GAP_NANOS_MAX)
			break;
	}
	/*
	 * After the capture, so that a sleep can be charged early but never late. What is early
	 * fits in the next window; a path that is always blocked would never have room for what is
	 * late.
	 */
	return collector->watcher ? read_watcher(collector, error) : 0;
}

static int reconcile(struct collector *collector, const struct ledger_reading *reading,
		     struct error *error)
{
	static const enum loss_cause causes[KERNEL_LOSS_KINDS] = { LOSS_KERNEL_MAP_FULL,
								   LOSS_KERNEL_NO_STORAGE };

	for (int cause = 0; cause < KERNEL_LOSS_KINDS; cause++) {
		if (accumulator_lose(&collector->accumulator, causes[cause],
				     reading->losses[cause] - collector->kernel_losses[cause],
				     error))
			return -1;
		collector->kernel_losses[cause] = reading->losses[cause];
	}
	return accumulator_reconcile(&collector->accumulator, reading->counts, reading->count,
				     error);
}

/* Of the runtimes' own trees, only what they lost is of interest. */
static int apply_functions(struct collector *collector, struct error *error)
{
	const struct profile *names = collector->names.window;

	for (size_t index = 0; index < names->loss_count; index++)
		if (profile_add_loss(collector->accumulator.window, names->losses[index].cause,
				     names->losses[index].count, error))
			return -1;
	accumulator_next_window(&collector->names);
	return function_tree_apply(collector->functions, &collector->accumulator, &collector->names,
				   &collector->timebase, false, error);
}

int collector_snapshot(struct collector *collector, struct instant *now, struct error *error)
{
	struct ledger_reading reading;

	if (ledger_programs_read(collector->kernel, &reading, error) ||
	    collector_capture(collector, collector->tracees, now, error))
		return -1;
	accumulator_begin_snapshot(&collector->accumulator);
	for (struct tracee *tracee = collector->tracees; tracee; tracee = tracee->next)
		if (tracee_apply_arena(tracee, collector, false, error))
			return -1;
	if ((collector->functions && apply_functions(collector, error)) ||
	    (collector->watcher && events_apply(collector, error)))
		return -1;
	for (struct tracee **link = &collector->tracees; *link;) {
		if (tracee_apply_kernel(*link, collector, false, error))
			return -1;
		if ((*link)->ended)
			drop_tracee(collector, link);
		else
			link = &(*link)->next;
	}
	return reconcile(collector, &reading, error);
}

/*
 * The others can wait for their next snapshot, so a restart of many workers costs one look at each.
 * The watcher's events tie programs together, and need them all up to date.
 */
static int retire_ended(struct collector *collector, struct error *error)
{
	struct tracee *ended = NULL;
	struct instant now;
	int result;

	for (struct tracee **link = &collector->tracees; *link;) {
		struct tracee *tracee = *link;

		if (!tracee->ended) {
			link = &tracee->next;
			continue;
		}
		*link = tracee->next;
		tracee->next = ended;
		ended = tracee;
	}
	result = ended ? collector_capture(collector, ended, &now, error) : 0;
	while (ended) {
		result = result || tracee_apply_arena(ended, collector, false, error);
		drop_tracee(collector, &ended);
	}
	return result ? -1 : 0;
}

int collector_check(struct collector *collector, bool *stale, struct error *error)
{
	struct epoll_event alarms[16];

	/* The ring's alarm stays set until it is read. */
	epoll_wait(collector->alarms, alarms, ARRAY_LENGTH(alarms), 0);
	if (collector->watcher && watcher_drain(collector->watcher, error))
		return -1;
	for (struct tracee *tracee = collector->tracees; tracee; tracee = tracee->next) {
		if (tracee_check(tracee, collector, error))
			return -1;
		*stale |= collector->watcher && tracee->ended;
		*stale |= (collector->watcher ||
			   (collector->options->sampled && collector->options->watched.count)) &&
			  tracee_has_arena(tracee) &&
			  !arena_reader_is_current(&tracee->reader, &tracee->arena.view);
	}
	*stale |= collector->functions && !function_tree_is_current(collector->functions);
	return *stale ? 0 : retire_ended(collector, error);
}

int collector_take_events(struct collector *collector, struct error *error)
{
	struct instant now = instant_now();

	if (!collector->watcher)
		return 0;
	timebase_refine(&collector->timebase, &now);
	return events_apply(collector, error);
}
