/* SPDX-License-Identifier: MIT */
#include "collect/session/collector.h"

#include "base/now.h"
#include "collect/counters/accumulator.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

/* A capture is taken again if the loader spent this much longer off its CPU than on it. */
#define CAPTURE_GAP_NANOS_MAX 100000
#define CAPTURE_TRIES 4
#define ALARM_OF_WATCHER 1
/* A watcher may ask for a drain far more often than the tracees need to be looked at. */
#define CHECK_GAP_NANOS_MIN (80 * NANOS_PER_MILLI)

struct collected {
	struct collected *next;
	struct tracee *tracee;
	struct engine_tracee *spans; /* NULL until the engine has attached */
};

struct collector {
	struct session_context *context;
	struct engine *engine;
	struct watcher *watcher; /* or NULL, and then so are the causes */
	struct causes *causes;
	struct collected *first;
	size_t programs_seen;
	int alarms; /* an epoll set of the tracees' pidfds and the watcher's ring */
	struct instant last_moment;
	int64_t checked_nanos;
	bool has_leavers; /* at the last check, a thread or a child had left its last counts */
};

struct collector *collector_new(struct session_parts *parts, struct error *error)
{
	struct collector *collector = malloc(sizeof(*collector));
	const struct watcher *watcher = parts->context.watcher;

	if (!collector) {
		(void)error_no_memory(error);
		return NULL;
	}
	*collector = (struct collector){ .context = &parts->context,
					 .engine = parts->engine,
					 .watcher = parts->context.watcher,
					 .causes = parts->causes,
					 .alarms = epoll_create1(EPOLL_CLOEXEC) };
	if (collector->alarms >= 0 &&
	    (!watcher || epoll_ctl(collector->alarms, EPOLL_CTL_ADD, watcher->descriptor,
				   &(struct epoll_event){ .events = EPOLLIN | EPOLLET,
							  .data.u32 = ALARM_OF_WATCHER }) == 0))
		return collector;
	error_format_errno(error, "make an epoll set");
	collector_free(collector);
	return NULL;
}

static void drop(struct collector *collector, struct collected **link)
{
	struct collected *gone = *link;

	*link = gone->next;
	epoll_ctl(collector->alarms, EPOLL_CTL_DEL, tracee_process(gone->tracee)->pidfd, NULL);
	if (gone->spans)
		collector->engine->type->detach(gone->spans);
	if (collector->causes)
		causes_forget(collector->causes, gone->tracee);
	tracee_drop(gone->tracee);
	free(gone);
}

void collector_free(struct collector *collector)
{
	if (!collector)
		return;
	collector->context->is_closing = true;
	while (collector->first)
		drop(collector, &collector->first);
	if (collector->alarms >= 0)
		close(collector->alarms);
	free(collector);
}

static int capture(struct collector *collector, struct snapshot *snapshot, struct error *error)
{
	struct engine *engine = collector->engine;

	if (engine->type->prepare(engine, snapshot, error))
		return -1;
	/* The events are drained first, so that the capture has every node that they name. */
	if (collector->causes && collector->watcher->type->drain(collector->watcher, error))
		return -1;
	for (int attempt = 0; attempt < CAPTURE_TRIES; attempt++) {
		int64_t on_cpu = -clock_nanos(CLOCK_THREAD_CPUTIME_ID), start;

		snapshot->now = instant_now();
		start = (int64_t)snapshot->now.cycles[SPAN_CLOCK_MONOTONIC];
		timebase_refine(&collector->context->timebase, &snapshot->now);
		if (engine->type->capture(engine, snapshot, error))
			return -1;
		on_cpu += clock_nanos(CLOCK_THREAD_CPUTIME_ID);
		if (clock_nanos(CLOCK_MONOTONIC) - start < 2 * on_cpu + CAPTURE_GAP_NANOS_MAX)
			break;
	}
	collector->last_moment = snapshot->now;
	/*
	 * The causes are read last, so that a sleep can be charged early but never late. Time that
	 * is charged early fits in the next window. A path that is always blocked would never have
	 * room for time that is charged late.
	 */
	return collector->causes ? causes_read(collector->causes, error) : 0;
}

static int take_events(struct collector *collector, struct error *error)
{
	struct engine *engine = collector->engine;
	const struct event *event;

	if (!collector->causes)
		return 0;
	while ((event = event_queue_next(&collector->watcher->events, NULL))) {
		int taken = engine->type->take_event
				    ? engine->type->take_event(engine, event, error)
				    : 0;

		if (taken < 0 || (!taken && causes_take_event(collector->causes, event, error)))
			return -1;
	}
	for (const struct collected *each = collector->first; engine->type->after_events && each;
	     each = each->next)
		if (!tracee_has_ended(each->tracee) &&
		    engine->type->after_events(each->spans, error) &&
		    !tracee_is_losing_thread(each->tracee))
			return -1;
	return causes_finish_events(collector->causes, error);
}

/* Nothing that is still to be read can refer to an ended tracee, or to an unloaded module. */
static void let_go(struct collector *collector, const struct snapshot *snapshot)
{
	for (struct collected **link = &collector->first; *link;) {
		if (tracee_has_ended((*link)->tracee)) {
			drop(collector, link);
			continue;
		}
		if (snapshot->kind == SNAPSHOT_ALL)
			modules_forget_unloaded(tracee_modules((*link)->tracee));
		link = &(*link)->next;
	}
}

static int take_snapshot(struct collector *collector, struct snapshot snapshot, struct error *error)
{
	struct engine *engine = collector->engine;

	if (capture(collector, &snapshot, error))
		return -1;
	if (snapshot.kind == SNAPSHOT_ALL)
		accumulator_begin_snapshot(collector->context->accumulator);
	if (engine->type->apply(engine, &snapshot, error) ||
	    (snapshot.kind == SNAPSHOT_ALL && take_events(collector, error)) ||
	    (collector->causes && causes_apply(collector->causes, &snapshot, error)))
		return -1;
	if (!snapshot_is_baseline(&snapshot))
		let_go(collector, &snapshot);
	return 0;
}

int collector_snapshot(struct collector *collector, struct error *error)
{
	return take_snapshot(collector, (struct snapshot){ .kind = SNAPSHOT_ALL }, error);
}

struct instant collector_last_moment(const struct collector *collector)
{
	return collector->last_moment;
}

static int start_counting(struct collector *collector, const struct collected *added,
			  enum arrival arrival, struct error *error)
{
	struct snapshot baseline = { .kind = arrival == ARRIVAL_NAMED ? SNAPSHOT_START
								      : SNAPSHOT_JOIN,
				     .newcomer = added->tracee };

	if (tracee_runtime(added->tracee)) {
		if (!collector->programs_seen)
			collector->context->clock = tracee_clock(added->tracee);
		if (collector->engine->type->attach_runtime(added->spans, arrival, error))
			return -1;
	}
	if (collector->causes && causes_watch(collector->causes, added->spans, error))
		return -1;
	return take_snapshot(collector, baseline, error);
}

static int attach(struct collector *collector, struct collected *added, enum arrival arrival,
		  struct error *error)
{
	added->spans =
		collector->engine->type->attach(collector->engine, added->tracee, arrival, error);
	if (!added->spans || start_counting(collector, added, arrival, error))
		return -1;
	if (epoll_ctl(collector->alarms, EPOLL_CTL_ADD, tracee_process(added->tracee)->pidfd,
		      &(struct epoll_event){ .events = EPOLLIN }) != 0)
		return error_from_errno(error, "watch process %d", tracee_pid(added->tracee));
	return 0;
}

int collector_attach(struct collector *collector, struct tracee *tracee, enum code_need need,
		     enum arrival arrival, struct error *error)
{
	struct collected *added = malloc(sizeof(*added));

	if (!added) {
		tracee_drop(tracee);
		return error_no_memory(error);
	}
	*added = (struct collected){ .next = collector->first, .tracee = tracee };
	collector->first = added;
	if (tracee_open_code(tracee, need, error) || attach(collector, added, arrival, error)) {
		drop(collector, &collector->first);
		return -1;
	}
	collector->programs_seen++;
	return 0;
}

int collector_attach_runtime(struct collector *collector, struct tracee *tracee,
			     enum arrival arrival, struct error *error)
{
	const struct collected *each = collector->first;

	while (each->tracee != tracee)
		each = each->next;
	return start_counting(collector, each, arrival, error);
}

size_t collector_programs_seen(const struct collector *collector)
{
	return collector->programs_seen;
}

struct tracee *collector_find(const struct collector *collector, pid_t pid)
{
	for (const struct collected *each = collector->first; each; each = each->next)
		if (tracee_pid(each->tracee) == pid)
			return each->tracee;
	return NULL;
}

bool collector_covers_children(const struct collector *collector, const struct tracee *tracee)
{
	const struct collected *each = collector->first;

	while (each->tracee != tracee)
		each = each->next;
	return each->spans->covers_children;
}

bool collector_is_leased(const struct collector *collector)
{
	for (const struct collected *each = collector->first; each; each = each->next)
		if (!tracee_family(each->tracee))
			return false;
	return true;
}

struct tracee *collector_find_new_code(const struct collector *collector)
{
	for (const struct collected *each = collector->first; each; each = each->next)
		if (tracee_may_have_new_runtime(each->tracee))
			return each->tracee;
	return NULL;
}

int collector_descriptor(const struct collector *collector)
{
	return collector->alarms;
}

/* A failure is excused if the thread in use is exiting, as the next check starts from another. */
static int check_one(struct collector *collector, const struct collected *each, struct error *error)
{
	int result = tracee_refresh(each->tracee, error);

	if (result > 0)
		result = collector->engine->type->check(each->spans, error);
	if (result < 0 && !tracee_is_losing_thread(each->tracee))
		return -1;
	return accumulator_lose(collector->context->accumulator, LOSS_LATE_ATTACH, result != 0,
				error);
}

int collector_check(struct collector *collector, bool is_routine, struct error *error)
{
	struct epoll_event alarms[16];
	int64_t now = clock_nanos(CLOCK_MONOTONIC);
	int has_leavers;
	bool only_drains;

	/* The ring's alarm stays set until it has been waited for. */
	only_drains = epoll_wait(collector->alarms, alarms, ARRAY_LENGTH(alarms), 0) == 1 &&
		      is_routine && alarms[0].data.u32 == ALARM_OF_WATCHER &&
		      now - collector->checked_nanos < CHECK_GAP_NANOS_MIN;
	collector->checked_nanos = only_drains ? collector->checked_nanos : now;
	if (collector->causes && collector->watcher->type->drain(collector->watcher, error))
		return -1;
	for (const struct collected *each = collector->first; each && !only_drains;
	     each = each->next)
		if (check_one(collector, each, error))
			return -1;
	has_leavers = collector->engine->type->tend(collector->engine, error);
	collector->has_leavers = has_leavers > 0;
	return has_leavers < 0 ? -1 : 0;
}

int collector_catch_up(struct collector *collector, struct error *error)
{
	/* With --per-thread, an older runtime reuses an exited thread's shard once it has been
	 * read. */
	bool needs_all = collector->context->options->per_thread ||
			 collector->engine->type->needs_snapshot(collector->engine);
	bool has_ended = collector->has_leavers;
	struct instant now;

	for (const struct collected *each = collector->first; each; each = each->next) {
		has_ended |= tracee_has_ended(each->tracee);
		needs_all |= tracee_modules(each->tracee)->unloaded_count != 0;
	}
	/*
	 * The kernel's events tie tracees together, so they need all to be up to date. Without
	 * them, only the ended tracees are read, and a restart of many workers costs one look at
	 * each.
	 */
	if (needs_all || (has_ended && collector->causes))
		return collector_snapshot(collector, error);
	if (has_ended)
		return take_snapshot(collector, (struct snapshot){ .kind = SNAPSHOT_LEAVE }, error);
	if (!collector->causes)
		return 0;
	now = instant_now();
	timebase_refine(&collector->context->timebase, &now);
	return take_events(collector, error);
}
