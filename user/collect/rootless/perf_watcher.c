/* SPDX-License-Identifier: MIT */
#include "collect/rootless/perf_watcher.h"

#include "base/array.h"
#include "collect/rootless/perf_records.h"

#include <errno.h>
#include <math.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define WATCHES_OF_PERF (WATCH_SCHED | WATCH_FAULTS | WATCH_COUNTERS | WATCHES_WITH_SAMPLES)
#define RING_BYTES (512UL << 10)
#define RING_BYTES_FOR_STACKS (2UL << 20)
/* The journals are read often enough to be about this full, within these gaps. */
#define JOURNAL_SHARE 0.2
#define GAP_NANOS_MIN (2.0 * NANOS_PER_MILLI)
#define GAP_NANOS_MAX (30.0 * NANOS_PER_MILLI)
/* The clock's rate is that of the last few seconds, because NTP may be slewing it. */
#define RATE_NANOS (2 * NANOS_PER_SECOND)

struct perf_watcher {
	struct watcher base;
	struct perf_state state;
	struct perf_rings rings;
	struct perf_plan plan;
	journal_source *source;
	void *source_context;
	int timer;
	double gap_nanos;
	struct timebase timebase;
	struct instant next_origin;
	struct event_queue slow_calls;
	uint64_t lost_slow_calls;
	/* The arrays of the last reading or listing. */
	struct watcher_reading reading;
	struct watched_thread *threads;
	struct watched_process *processes;
	uint32_t *tids, *pids;
	size_t thread_capacity, tid_capacity, process_capacity, pid_capacity;
};

#define OWN(watcher) ((struct perf_watcher *)(watcher))

static void free_watcher(struct watcher *base)
{
	struct perf_watcher *watcher = OWN(base);
	struct perf_state *state = &watcher->state;

	for (size_t index = 0; index < state->processes.count; index++)
		perf_group_drop(state->processes.items[index].group);
	free(state->processes.items);
	span_history_release(&state->history);
	absences_release(&state->absences);
	charge_table_release(&state->charges);
	perf_rings_release(&watcher->rings);
	close(watcher->timer);
	close(base->descriptor);
	free(base->events.words);
	free(watcher->slow_calls.words);
	free(watcher->threads);
	free(watcher->processes);
	free(watcher->tids);
	free(watcher->pids);
	free(watcher);
}

/* An heir that becomes its own owner gets events of its own, which outlast its old owner's. */
static int add_process(struct watcher *base, pid_t pid, const struct watched_process *watched,
		       struct error *error)
{
	struct perf_watcher *watcher = OWN(base);
	struct perf_process *process =
		sorted_table_at(&watcher->state.processes, (uint64_t)pid, error);
	bool has_events;

	if (!process)
		return -1;
	has_events = process->watched.owner == (uint32_t)pid;
	process->watched = *watched;
	if (has_events || !(base->watches & WATCHES_OF_PERF))
		return 0;
	perf_group_drop(process->group);
	process->group = perf_group_open(&watcher->plan, pid, watched->passes_to_children, error);
	return process->group ? 0 : -1;
}

static bool has_heir(const struct watcher *watcher, pid_t pid)
{
	const struct perf_process *process =
		sorted_table_find(&OWN(watcher)->state.processes, (uint64_t)pid);

	return process && process->watched.owner != (uint32_t)pid;
}

static int list_processes(struct watcher *base, struct watched_processes *list, struct error *error)
{
	struct perf_watcher *watcher = OWN(base);
	size_t count = watcher->state.processes.count;

	if (array_reserve(watcher->pids, watcher->pid_capacity, count, error) ||
	    array_reserve(watcher->processes, watcher->process_capacity, count, error))
		return -1;
	for (size_t index = 0; index < count; index++) {
		watcher->pids[index] = (uint32_t)watcher->state.processes.items[index].pid;
		watcher->processes[index] = watcher->state.processes.items[index].watched;
	}
	*list = (struct watched_processes){ watcher->pids, watcher->processes, count };
	return 0;
}

static void drop_process(struct watcher *watcher, pid_t pid)
{
	struct perf_state *state = &OWN(watcher)->state;
	struct perf_process *process = sorted_table_find(&state->processes, (uint64_t)pid);

	if (process)
		perf_records_forget(state, process);
	charge_table_drop_process(&state->charges, (uint32_t)pid);
	for (size_t index = state->absences.threads.count; index-- > 0;)
		if (state->absences.threads.items[index].watched.key.pid == (uint32_t)pid)
			sorted_table_remove(&state->absences.threads,
					    &state->absences.threads.items[index]);
}

static void add_thread(struct watcher *watcher, pid_t tid, const struct watched_thread *watched)
{
	struct error ignored; /* its first absence is then not timed */
	struct perf_thread *thread =
		watched->absent_since
			? absences_thread(&OWN(watcher)->state.absences, (uint32_t)tid, &ignored)
			: NULL;

	if (thread && thread->watched.key.pid != watched->key.pid) {
		thread->watched = *watched;
		thread->source = 0;
	}
}

static void drop_thread(struct watcher *watcher, pid_t tid, const struct watched_thread *watched)
{
	struct perf_thread *thread =
		sorted_table_find(&OWN(watcher)->state.absences.threads, (uint64_t)tid);

	if (thread && thread->watched.absent_since == watched->absent_since)
		thread->watched.absent_since = 0;
}

static void take_moment(struct perf_watcher *watcher)
{
	struct instant now = instant_now();

	if (now.cycles[SPAN_CLOCK_MONOTONIC] - watcher->next_origin.cycles[SPAN_CLOCK_MONOTONIC] >
	    RATE_NANOS) {
		watcher->timebase.origin = watcher->next_origin;
		watcher->next_origin = now;
	}
	timebase_refine(&watcher->timebase, &now);
}

static void plan_next_drain(struct perf_watcher *watcher, double fullest, double since_last_nanos)
{
	double gap = fullest > 0 ? since_last_nanos * JOURNAL_SHARE / fullest : GAP_NANOS_MAX;

	watcher->gap_nanos =
		fmax(GAP_NANOS_MIN, fmin(GAP_NANOS_MAX, fmin(gap, 2 * watcher->gap_nanos)));
	timerfd_settime(watcher->timer, 0,
			&(struct itimerspec){ .it_value.tv_nsec = (long)watcher->gap_nanos }, NULL);
}

/* Returns the id that the loader sees for a thread. They differ only in a PID namespace. */
static uint32_t tid_of(const struct absences *absences, uint64_t family, uint32_t own_tid)
{
	const struct perf_thread *same = sorted_table_find(&absences->threads, own_tid);

	for (size_t index = 0;
	     !(same && same->own_tid == own_tid) && index < absences->threads.count; index++)
		if (absences->threads.items[index].own_tid == own_tid &&
		    absences->threads.items[index].watched.process.family == family)
			return (uint32_t)absences->threads.items[index].tid;
	return own_tid;
}

static int pass_on_slow_calls(struct perf_watcher *watcher, struct error *error)
{
	struct event *slow;
	size_t bytes;

	while ((slow = event_queue_next(&watcher->slow_calls, &bytes))) {
		void *room = event_queue_add(&watcher->base.events, bytes, error);

		if (!room)
			return -1;
		slow->tid = tid_of(&watcher->state.absences, slow->address, slow->tid);
		memcpy(room, slow, bytes);
	}
	return 0;
}

/* The journals are read after the moment, so they hold every call that a record before it was in.
 */
static int drain(struct watcher *base, struct error *error)
{
	struct perf_watcher *watcher = OWN(base);
	struct perf_state *state = &watcher->state;
	struct journal_intake intake = { .timebase = &watcher->timebase,
					 .history = &state->history,
					 .slow_calls = &watcher->slow_calls };
	uint64_t last = watcher->timebase.latest.cycles[SPAN_CLOCK_MONOTONIC], now;

	take_moment(watcher);
	now = watcher->timebase.latest.cycles[SPAN_CLOCK_MONOTONIC];
	if (watcher->source(watcher->source_context, &intake, error) ||
	    perf_rings_visit(&watcher->rings, now, perf_records_take, state, error) ||
	    absences_settle(&state->absences, &state->charges,
			    base->watches & WATCH_SLOW ? &base->events : NULL, now, error) ||
	    pass_on_slow_calls(watcher, error))
		return -1;
	span_history_advance(&state->history, (int64_t)now);
	state->charges.lost += intake.lost_events;
	watcher->lost_slow_calls += intake.lost_slow_calls;
	if (base->watches)
		plan_next_drain(watcher, intake.fullest, (double)(now - last));
	return 0;
}

static const struct watcher_reading *read_totals(struct watcher *base, struct error *error)
{
	struct perf_watcher *watcher = OWN(base);
	struct perf_state *state = &watcher->state;
	size_t count = state->absences.threads.count;

	if (array_reserve(watcher->tids, watcher->tid_capacity, count, error) ||
	    array_reserve(watcher->threads, watcher->thread_capacity, count, error))
		return NULL;
	for (size_t index = 0; index < count; index++) {
		watcher->tids[index] = (uint32_t)state->absences.threads.items[index].tid;
		watcher->threads[index] = state->absences.threads.items[index].watched;
	}
	watcher->reading = (struct watcher_reading){ .keys = state->charges.keys,
						     .charges = state->charges.charges,
						     .charge_count = state->charges.count,
						     .threads = watcher->threads,
						     .tids = watcher->tids,
						     .thread_count = count,
						     .lost_events = state->charges.lost,
						     .lost_slow_calls = watcher->lost_slow_calls };
	state->charges.lost = watcher->lost_slow_calls = 0;
	return &watcher->reading;
}

static void rescue(void *watcher)
{
	perf_rings_rescue(&OWN(watcher)->rings, RESCUED_BYTES_MAX);
}

static const struct watcher_type perf_watcher_type = {
	.free = free_watcher,
	.add_process = add_process,
	.has_heir = has_heir,
	.list_processes = list_processes,
	.drop_process = drop_process,
	.add_thread = add_thread,
	.drop_thread = drop_thread,
	.drain = drain,
	.rescue = rescue,
	.read = read_totals,
};

static void start_perf(struct perf_watcher *watcher, unsigned int watches,
		       struct warnings *warnings)
{
	struct watcher *base = &watcher->base;
	struct error warning;

	if (perf_rings_open(&watcher->rings,
			    watches & WATCHES_WITH_SAMPLES ? RING_BYTES_FOR_STACKS : RING_BYTES,
			    base->descriptor)) {
		error_format(
			&warning,
			"--sched, --stacks, --faults and --counters are left out, as this user may not have perf events (%s); run as root, or set kernel.perf_event_paranoid to 2 and allow perf_event_open in any seccomp filter",
			strerror(errno));
		warnings_add(warnings, &warning);
		return;
	}
	watcher->plan = (struct perf_plan){ .rings = &watcher->rings,
					    .with_switches = watches & WATCH_SCHED };
	base->watches |= watches & WATCH_SCHED;
	base->metrics |= watches & WATCH_SCHED ? METRICS_SCHED : 0;
	for (const struct perf_counter *each = perf_counters; each < perf_counters + PERF_COUNTERS;
	     each++) {
		if (!(watches & each->watch) ||
		    !perf_plan_add(&watcher->plan, each, base->sample_nanos))
			continue;
		base->watches |= each->watch;
		base->metrics |= perf_counter_columns(each);
	}
	for (unsigned int left = watches & ~WATCH_SCHED; left; left &= left - 1)
		perf_counters_warn(left & -left, base->metrics, warnings);
}

struct watcher *perf_watcher_new(const struct watcher_request *request, struct warnings *warnings,
				 struct error *error)
{
	struct perf_watcher *watcher = calloc(1, sizeof(*watcher));

	if (!watcher) {
		(void)error_no_memory(error);
		return NULL;
	}
	watcher->base = (struct watcher){ .type = &perf_watcher_type,
					  .watches = request->watches & WATCH_SLOW,
					  .sample_nanos = request->sample_nanos,
					  .descriptor = epoll_create1(EPOLL_CLOEXEC) };
	watcher->state.watcher = &watcher->base;
	watcher->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (epoll_ctl(watcher->base.descriptor, EPOLL_CTL_ADD, watcher->timer,
		      &(struct epoll_event){ .events = EPOLLIN }) != 0) {
		error_format_errno(error, "make a timer");
		free_watcher(&watcher->base);
		return NULL;
	}
	timebase_start(&watcher->timebase);
	watcher->next_origin = watcher->timebase.origin;
	if (request->syscalls_are_leaves)
		warnings_add(
			warnings,
			&(struct error){
				"system calls, and who blocked a span, are left out: they need BPF, and so root" });
	if (request->watches & WATCHES_OF_PERF)
		start_perf(watcher, request->watches & WATCHES_OF_PERF, warnings);
	return &watcher->base;
}

void perf_watcher_set_source(struct watcher *watcher, journal_source *source, void *context)
{
	OWN(watcher)->source = source;
	OWN(watcher)->source_context = context;
}
