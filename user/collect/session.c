/* SPDX-License-Identifier: MIT */
#include "collect/session.h"

#include "collect/calibrate.h"
#include "collect/events.h"
#include "collect/machine.h"
#include "collect/sleepers.h"
#include "collect/slow_rules.h"
#include "collect/source.h"

#include <math.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

/* A capture during which the loader was off its CPU for longer than this is taken again. */
#define CAPTURE_GAP_NANOS_MAX 100000
#define CAPTURE_TRIES 4
/* The last window waits this many milliseconds at most for traps that are under way. */
#define SETTLE_TRIES 50

struct session {
	struct session_options options;
	struct collector collector;
	struct source *sources;
	size_t programs_seen;
	int alarms; /* an epoll set of the sources' pidfds, and the watcher's ring */
	struct bpf_link *calibration_link;
	enum span_clock clock; /* that of the calibration, and of the windows' edges */
	struct instant window_start, last_snapshot;
	int64_t window_start_unix_nanos;
	uint64_t kernel_losses[KERNEL_LOSS_KINDS];
	bool window_is_out; /* the caller has had it, and it is to be cleared */
};

static struct tally *tally_of(struct session *session)
{
	if (session->window_is_out)
		tally_next_window(&session->collector.tally);
	session->window_is_out = false;
	return &session->collector.tally;
}

static int calibrate_for(struct session *session, enum span_clock clock, struct error *error)
{
	struct calibration *calibration = &session->collector.tally.window->calibration;

	session->clock = clock;
	if (session->options.overhead_nanos < 0)
		return calibrate_spans(clock, calibration, error);
	session->collector.tally.overhead_is_fixed = true;
	calibration->narrow_nanos = calibration->wide_nanos =
		(double)session->options.overhead_nanos;
	return 0;
}

static void start_first_window(struct session *session, const struct instant *start)
{
	session->window_start = *start;
	session->window_start_unix_nanos = (int64_t)start->cycles[SPAN_CLOCK_MONOTONIC] +
					   session->collector.timebase.unix_offset_nanos;
}

static int start_watcher(struct session *session, struct error *error)
{
	const struct session_options *options = &session->options;
	struct collector *collector = &session->collector;
	struct watcher_request request = {
		(options->sched ? WATCH_SCHED : 0) | (options->syscalls ? WATCH_SYSCALLS : 0) |
			(options->faults ? WATCH_FAULTS : 0) |
			(options->counters ? WATCH_COUNTERS : 0) |
			(options->slow.count || options->why ? WATCH_SLOW | WATCH_SYSCALLS : 0),
		options->syscalls
	};

	if (!request.watches)
		return 0;
	collector->watcher = watcher_new(&request, &collector->warnings, error);
	if (!collector->watcher)
		return -1;
	collector->tally.window->metrics |= watcher_programs(collector->watcher)->metrics;
	kernel_use_program(collector->kernel, PROBE_SLOW, watcher_slow_program(collector->watcher));
	if (epoll_ctl(session->alarms, EPOLL_CTL_ADD, watcher_descriptor(collector->watcher),
		      &(struct epoll_event){ .events = EPOLLIN | EPOLLET }) != 0)
		return error_from_errno(error, "watch the BPF ring buffer");
	return 0;
}

static int read_watcher(struct collector *collector, struct error *error)
{
	if (!collector->watcher)
		return 0;
	collector->reading = watcher_read(collector->watcher, error);
	if (!collector->reading || tally_lose(&collector->tally, LOSS_KERNEL_EVENTS,
					      collector->reading->lost_events, error))
		return -1;
	return tally_lose(&collector->tally, LOSS_SLOW_CALLS, collector->reading->lost_slow_calls,
			  error);
}

static int set_up(struct session *session, struct error *error)
{
	struct collector *collector = &session->collector;
	struct instant now;

	session->alarms = epoll_create1(EPOLL_CLOEXEC);
	if (session->alarms < 0)
		return error_from_errno(error, "make an epoll set");
	if (machine_is_ready(error) || tally_init(&collector->tally, session->options.every_event,
						  session->options.per_thread, error))
		return -1;
	timebase_start(&collector->timebase);
	collector->closer = closer_new(error);
	collector->kernel =
		collector->closer ? kernel_new(session->options.every_event, error) : NULL;
	if (!collector->kernel || start_watcher(session, error) ||
	    calibrate_for(session, calibrate_default_clock(), error) ||
	    calibrate_trap(&collector->tally.window->calibration, &session->calibration_link,
			   error))
		return -1;
	now = instant_now();
	start_first_window(session, &now);
	return 0;
}

struct session *session_new(const struct session_options *options, struct error *error)
{
	struct session *session = calloc(1, sizeof(*session));

	if (!session) {
		(void)error_no_memory(error);
		return NULL;
	}
	session->options = *options;
	session->collector.options = &session->options;
	if (set_up(session, error) == 0)
		return session;
	session_free(session);
	return NULL;
}

/* Put off until the first program is attached, because removing a uprobe holds up adding one. */
static void drop_calibration_link(struct session *session)
{
	closer_add(session->collector.closer, session->calibration_link);
	session->calibration_link = NULL;
}

static void drop_source(struct session *session, struct source **link)
{
	struct source *source = *link;

	*link = source->next;
	epoll_ctl(session->alarms, EPOLL_CTL_DEL, source->process.pidfd, NULL);
	source_free(source, &session->collector);
}

void session_free(struct session *session)
{
	if (!session)
		return;
	while (session->sources)
		drop_source(session, &session->sources);
	drop_calibration_link(session);
	closer_free(session->collector.closer);
	watcher_free(session->collector.watcher);
	history_release(&session->collector.history);
	kernel_free(session->collector.kernel);
	tally_release(&session->collector.tally);
	if (session->alarms >= 0)
		close(session->alarms);
	free(session);
}

/* Copies the counters of `first` and the sources after it, all as of `*now`. */
static int capture(struct session *session, struct source *first, struct instant *now,
		   struct error *error)
{
	for (int attempt = 0; attempt < CAPTURE_TRIES; attempt++) {
		int64_t off_cpu = clock_nanos(CLOCK_THREAD_CPUTIME_ID);

		*now = instant_now();
		timebase_refine(&session->collector.timebase, now);
		for (struct source *source = first; source; source = source->next)
			if (source_capture(source, &session->collector.timebase, now, error))
				return -1;
		off_cpu +=
			clock_nanos(CLOCK_MONOTONIC) - (int64_t)now->cycles[SPAN_CLOCK_MONOTONIC];
		if (off_cpu - clock_nanos(CLOCK_THREAD_CPUTIME_ID) < CAPTURE_GAP_NANOS_MAX)
			break;
	}
	return 0;
}

static int snapshot(struct session *session, struct error *error)
{
	static const enum loss_cause causes[KERNEL_LOSS_KINDS] = { LOSS_KERNEL_MAP_FULL,
								   LOSS_KERNEL_NO_STORAGE };
	struct collector *collector = &session->collector;
	struct tally *tally = tally_of(session);
	struct kernel_reading reading;

	/* Events come before the capture, which then has every node that they name. */
	if ((collector->watcher && watcher_drain(collector->watcher, error)) ||
	    kernel_read(collector->kernel, &reading, error) || read_watcher(collector, error) ||
	    capture(session, session->sources, &session->last_snapshot, error))
		return -1;
	tally_begin_snapshot(tally);
	for (struct source *source = session->sources; source; source = source->next)
		if (source_apply(source, collector, false, error))
			return -1;
	if (collector->watcher && events_apply(session->sources, collector, error))
		return -1;
	for (struct source **link = &session->sources; *link;) {
		if ((*link)->ended)
			drop_source(session, link);
		else
			link = &(*link)->next;
	}
	for (int cause = 0; cause < KERNEL_LOSS_KINDS; cause++) {
		if (tally_lose(tally, causes[cause],
			       reading.losses[cause] - session->kernel_losses[cause], error))
			return -1;
		session->kernel_losses[cause] = reading.losses[cause];
	}
	return tally_reconcile(tally, reading.counts, reading.count, error);
}

static int start_watching(struct session *session, struct source *source, struct error *error)
{
	struct collector *collector = &session->collector;
	struct watched_process process = { source->arena.top_offset,
					   source->arena.long_calls_offset };
	struct instant now;

	if (capture(session, source, &now, error) ||
	    watcher_add_process(collector->watcher, source->process.pid, &process, error) ||
	    sleepers_seed(source, collector, error))
		return -1;
	return read_watcher(collector, error);
}

/* The first program may have had calls in the map before its baseline, if it could not pause. */
static int take_baseline(struct session *session, struct source *source, enum arrival arrival,
			 struct error *error)
{
	struct collector *collector = &session->collector;
	struct kernel_reading before = { 0 }, after;
	struct instant now;

	if ((collector->watcher && start_watching(session, source, error)) ||
	    (arrival == ARRIVAL_NAMED && kernel_read(collector->kernel, &before, error)) ||
	    capture(session, source, &now, error))
		return -1;
	source_begin_window(source);
	source->baseline_nanos = source->captured_nanos;
	if (source_apply(source, collector, true, error))
		return -1;
	if (arrival != ARRIVAL_NAMED)
		return 0;
	start_first_window(session, &now);
	if (kernel_read(collector->kernel, &after, error))
		return -1;
	tally_set_kernel_base(&collector->tally, before.all_calls, after.counts, after.count);
	return 0;
}

static int check_allocations(struct session *session, const struct source *source,
			     enum arrival arrival, struct error *error)
{
	if (source->arena.flags & ARENA_SEES_MALLOC) {
		session->collector.tally.window->metrics |= METRICS_ALLOC;
		return 0;
	}
	error_format(
		error,
		"--alloc cannot see the allocations of %s; start it with LD_PRELOAD=libspanbpf_alloc.so, or link that ahead of its allocator, which must be a shared library",
		source->process.command);
	if (arrival == ARRIVAL_NAMED)
		return -1;
	warnings_add(&session->collector.warnings, error);
	return 0;
}

static int start_source(struct session *session, struct source *source, enum arrival arrival,
			struct error *error)
{
	struct profile *window = tally_of(session)->window;
	int result;

	if (session->options.alloc && check_allocations(session, source, arrival, error))
		return -1;
	if (!session->programs_seen && source->arena.clock != session->clock &&
	    calibrate_for(session, source->arena.clock, error))
		return -1;
	result = source_arm(source, &session->collector, error) ||
		 take_baseline(session, source, arrival, error);
	source_go(source);
	drop_calibration_link(session);
	if (result)
		return -1;
	if (epoll_ctl(session->alarms, EPOLL_CTL_ADD, source->process.pidfd,
		      &(struct epoll_event){ .events = EPOLLIN }) != 0)
		return error_from_errno(error, "watch process %d", source->process.pid);
	if (!session->programs_seen++ || window->pid == source->process.pid) {
		window->pid = source->process.pid;
		if (profile_set_command(window, source->process.command, error))
			return -1;
	}
	return arrival == ARRIVAL_NAMED || arrival == ARRIVAL_ANNOUNCED
		       ? 0
		       : session_lose(session, LOSS_LATE_ATTACH, error);
}

bool session_has(const struct session *session, pid_t pid)
{
	for (const struct source *source = session->sources; source; source = source->next)
		if (source->process.pid == pid)
			return true;
	return false;
}

int session_add(struct session *session, pid_t pid, enum arrival arrival, struct error *error)
{
	struct source *source;

	/* The PID may be that of a program that has just ended, by exec. */
	if (session_has(session, pid) && session_check(session, error))
		return -1;
	if (session_has(session, pid))
		return 1;
	if (source_open(&source, pid, error))
		return -1;
	if (!source)
		return 0;
	/* A child of a fork stays idle, and a program that is about to announce itself will. */
	if (arrival == ARRIVAL_DESCENDANT &&
	    (source->arena.flags & (ARENA_ANNOUNCED | ARENA_FORKED))) {
		source_free(source, &session->collector);
		return 0;
	}
	if (start_source(session, source, arrival, error)) {
		source_free(source, &session->collector);
		return -1;
	}
	source->next = session->sources;
	session->sources = source;
	return 1;
}

size_t session_programs_seen(const struct session *session)
{
	return session->programs_seen;
}

int session_lose(struct session *session, enum loss_cause cause, struct error *error)
{
	return tally_lose(tally_of(session), cause, 1, error);
}

struct warnings *session_warnings(struct session *session)
{
	return &session->collector.warnings;
}

int session_descriptor(const struct session *session)
{
	return session->alarms;
}

/* Sets `*wanted` if a snapshot is needed anyway, or to name the nodes that events tell of. */
static int check_sources(struct session *session, bool *wanted, struct error *error)
{
	struct collector *collector = &session->collector;
	struct epoll_event alarms[16];

	tally_of(session);
	/* The ring's alarm stays set until it is read. */
	epoll_wait(session->alarms, alarms, sizeof(alarms) / sizeof(*alarms), 0);
	if (collector->watcher && watcher_drain(collector->watcher, error))
		return -1;
	for (struct source *source = session->sources; source; source = source->next) {
		if (source_check(source, collector, error))
			return -1;
		*wanted |= source->ended ||
			   (collector->watcher &&
			    !arena_reader_is_current(&source->reader, &source->arena.view));
	}
	return 0;
}

int session_check(struct session *session, struct error *error)
{
	/* The shards of threads that have exited are set aside until they have been read. */
	bool wanted = session->options.per_thread;
	struct instant now;

	if (check_sources(session, &wanted, error))
		return -1;
	if (wanted)
		return snapshot(session, error);
	if (!session->collector.watcher)
		return 0;
	now = instant_now();
	timebase_refine(&session->collector.timebase, &now);
	return events_apply(session->sources, &session->collector, error);
}

int session_count_calls(struct session *session, uint64_t *calls, struct error *error)
{
	int result = snapshot(session, error);

	*calls = session->collector.tally.all_calls;
	return result;
}

/* Lets the kernel's ledger reach what the runtime had promised, so that the two are compared. */
static int settle(struct session *session, struct error *error)
{
	struct tally *tally = tally_of(session);
	bool paused = tally->every_event;

	for (struct source *source = session->sources; source && paused; source = source->next)
		paused = source_pause(source, &session->collector);
	for (int attempt = 0; attempt < SETTLE_TRIES; attempt++) {
		if (snapshot(session, error))
			return -1;
		if (!paused || !session->sources ||
		    (!tally->calls_in_traps && tally_is_level(tally)))
			break;
		usleep(1000);
	}
	return 0;
}

struct profile *session_end_window(struct session *session, bool last, struct error *error)
{
	struct tally *tally = tally_of(session);
	struct window *window = &tally->window->window;
	enum span_clock clock = session->clock;
	double cycles_per_nano;
	bool wanted = true;

	if (check_sources(session, &wanted, error) || (last && settle(session, error)) ||
	    snapshot(session, error))
		return NULL;
	for (struct source *source = session->sources; source; source = source->next)
		source_begin_window(source);
	if (last)
		slow_rules_check(&session->options, tally->window, &session->collector.warnings);
	cycles_per_nano = session->collector.timebase.cycles_per_nano[clock];
	tally->window->calibration.cycles_per_second = cycles_per_nano * NANOS_PER_SECOND;
	window->start_unix_nanos = session->window_start_unix_nanos;
	window->duration_nanos = llrint((double)(session->last_snapshot.cycles[clock] -
						 session->window_start.cycles[clock]) /
					cycles_per_nano);
	session->window_start = session->last_snapshot;
	session->window_start_unix_nanos += window->duration_nanos;
	if (tally_finish_window(tally, error))
		return NULL;
	session->window_is_out = true;
	return tally->window;
}
