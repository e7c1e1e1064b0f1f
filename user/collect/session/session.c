/* SPDX-License-Identifier: MIT */
#include "collect/session/session.h"

#include "code/function_search.h"
#include "collect/causes/sleepers.h"
#include "collect/kernel/calibrate.h"
#include "collect/tracee/slow_rules.h"

#include <math.h>
#include <sys/epoll.h>
#include <unistd.h>

/* The last window waits this many milliseconds at most for traps that are under way. */
#define SETTLE_TRIES 50
/* The cost of --func is looked at this often, until there has been a warning. */
#define COST_CHECK_NANOS NANOS_PER_SECOND

struct session {
	struct session_options options;
	struct collector collector;
	size_t programs_seen;
	struct bpf_link *calibration_link;
	enum span_clock clock; /* that of the calibration, and of the windows' edges */
	struct instant window_start, last_snapshot;
	int64_t window_start_unix_nanos;
	bool window_is_out; /* the caller has had it, and it is to be cleared */
	int64_t next_cost_check_nanos;
	struct error refusal; /* why --func could not probe a program of the command */
};

static struct accumulator *accumulator_of(struct session *session)
{
	if (session->window_is_out)
		accumulator_next_window(&session->collector.accumulator);
	session->window_is_out = false;
	return &session->collector.accumulator;
}

/* With --func every cost is a trap's, which BPF counts. */
static int calibrate_for(struct session *session, enum span_clock clock, struct error *error)
{
	struct calibration *calibration = &session->collector.accumulator.window->calibration;

	session->clock = clock;
	if (session->options.overhead_nanos < 0)
		return session->collector.functions
			       ? 0
			       : calibrate_spans(clock, session->options.sampled, calibration,
						 error);
	session->collector.accumulator.overhead_is_given = true;
	calibration->narrow_nanos = calibration->wide_nanos =
		(double)session->options.overhead_nanos;
	return 0;
}

static void start_first_window(struct session *session, const struct instant *start)
{
	session->window_start = *start;
	session->next_cost_check_nanos =
		session->collector.functions
			? (int64_t)start->cycles[SPAN_CLOCK_MONOTONIC] + COST_CHECK_NANOS
			: INT64_MAX;
	session->window_start_unix_nanos = (int64_t)start->cycles[SPAN_CLOCK_MONOTONIC] +
					   session->collector.timebase.unix_offset_nanos;
}

struct session *session_new(const struct session_options *options, struct error *error)
{
	struct session *session = calloc(1, sizeof(*session));
	struct instant now;

	if (!session) {
		(void)error_no_memory(error);
		return NULL;
	}
	session->options = *options;
	/* These need every call, and the calls inside it. */
	session->options.sampled &= !options->every_event && !options->why &&
				    !options->slow.count && !options->functions.probed.count;
	if (collector_start(&session->collector, &session->options, error) ||
	    calibrate_for(session, calibrate_default_clock(), error) ||
	    (!session->collector.functions &&
	     calibrate_trap(&session->collector.accumulator.window->calibration,
			    &session->calibration_link, error))) {
		session_free(session);
		return NULL;
	}
	now = instant_now();
	start_first_window(session, &now);
	return session;
}

/* Put off until the first program is attached, because removing a uprobe holds up adding one. */
static void drop_calibration_link(struct session *session)
{
	closer_add(session->collector.closer, session->calibration_link);
	session->calibration_link = NULL;
}

void session_free(struct session *session)
{
	if (!session)
		return;
	drop_calibration_link(session);
	collector_release(&session->collector);
	free(session);
}

static int snapshot(struct session *session, struct error *error)
{
	accumulator_of(session);
	return collector_snapshot(&session->collector, &session->last_snapshot, error);
}

static void check_cost(struct session *session)
{
	struct collector *collector = &session->collector;
	struct error warning;

	session->next_cost_check_nanos = clock_nanos(CLOCK_MONOTONIC) + COST_CHECK_NANOS;
	if (function_tree_is_costly(collector->functions, &collector->accumulator, &warning)) {
		warnings_add(&collector->warnings, &warning);
		session->next_cost_check_nanos = INT64_MAX;
	}
}

static int start_watching(struct collector *collector, struct tracee *tracee, struct error *error)
{
	struct watched_process process = { tracee->arena.top_offset,
					   tracee->arena.long_calls_offset };
	struct instant now = instant_now();

	if (tracee_capture(tracee, &collector->timebase, &now, error) ||
	    watcher_add_process(collector->watcher, tracee->process.pid, &process, error))
		return -1;
	return sleepers_seed(tracee, collector, error);
}

/* The first program may have had calls in the map before its baseline, if it could not pause. */
static int take_baseline(struct session *session, struct tracee *tracee, enum arrival arrival,
			 struct error *error)
{
	struct collector *collector = &session->collector;
	struct ledger_reading before = { 0 }, after;
	struct instant now;

	if ((collector->watcher && start_watching(collector, tracee, error)) ||
	    (arrival == ARRIVAL_NAMED && ledger_programs_read(collector->kernel, &before, error)) ||
	    collector_capture(collector, tracee, &now, error))
		return -1;
	tracee_begin_window(tracee);
	tracee->baseline_nanos = tracee->captured_nanos;
	if (tracee_apply_arena(tracee, collector, true, error) ||
	    tracee_apply_kernel(tracee, collector, true, error))
		return -1;
	if (arrival != ARRIVAL_NAMED)
		return 0;
	start_first_window(session, &now);
	if (collector->functions)
		return function_tree_apply(collector->functions, &collector->accumulator,
					   &collector->names, &collector->timebase, true, error);
	if (ledger_programs_read(collector->kernel, &after, error))
		return -1;
	accumulator_set_kernel_base(&collector->accumulator, before.all_calls, after.counts,
				    after.count);
	return 0;
}

static int check_allocations(struct session *session, const struct tracee *tracee,
			     enum arrival arrival, struct error *error)
{
	if (tracee->arena.flags & ARENA_SEES_MALLOC) {
		session->collector.accumulator.window->metrics |= METRICS_ALLOC;
		return 0;
	}
	error_format(
		error,
		"--alloc cannot see the allocations of %s; start it with LD_PRELOAD=libspanbpf_alloc.so, or link that ahead of its allocator, which must be a shared library",
		tracee->process.command);
	if (arrival == ARRIVAL_NAMED)
		return -1;
	warnings_add(&session->collector.warnings, error);
	return 0;
}

/* Also for a program that has only now gained a runtime. */
static int start_counting(struct session *session, struct tracee *tracee, enum arrival arrival,
			  struct error *error)
{
	int result;

	if (!tracee_has_arena(tracee))
		return take_baseline(session, tracee, arrival, error);
	if (session->options.alloc && check_allocations(session, tracee, arrival, error))
		return -1;
	if (!session->programs_seen && tracee->arena.clock != session->clock &&
	    calibrate_for(session, tracee->arena.clock, error))
		return -1;
	result = tracee_arm(tracee, &session->collector, error) ||
		 take_baseline(session, tracee, arrival, error);
	tracee_go(tracee);
	return result ? -1 : 0;
}

/* Under `run`, a program with no match may be only a wrapper. */
static int start_code(struct session *session, struct tracee *tracee, enum arrival arrival,
		      struct error *error)
{
	struct collector *collector = &session->collector;
	const struct function_choice *choice = &collector->options->functions;

	if (tracee_update_code(tracee, collector, error) < 0) {
		if (collector->functions && arrival == ARRIVAL_ANNOUNCED)
			session->refusal = *error;
		return -1;
	}
	if (!collector->functions ||
	    function_search_explain(choice, &tracee->modules, collector->matched,
				    &collector->unmatched) == 0 ||
	    arrival != ARRIVAL_NAMED)
		return 0;
	*error = collector->unmatched;
	return -1;
}

static int start_tracee(struct session *session, struct tracee *tracee, enum arrival arrival,
			struct error *error)
{
	struct profile *window = accumulator_of(session)->window;
	int result = start_code(session, tracee, arrival, error) ||
		     start_counting(session, tracee, arrival, error);

	drop_calibration_link(session);
	if (result)
		return -1;
	if (epoll_ctl(session->collector.alarms, EPOLL_CTL_ADD, tracee->process.pidfd,
		      &(struct epoll_event){ .events = EPOLLIN }) != 0)
		return error_from_errno(error, "watch process %d", tracee->process.pid);
	if (!session->programs_seen++ || window->pid == tracee->process.pid) {
		window->pid = tracee->process.pid;
		if (profile_set_command(window, tracee->process.command, error))
			return -1;
	}
	return arrival != ARRIVAL_EXEC && arrival != ARRIVAL_DESCENDANT
		       ? 0
		       : session_lose(session, LOSS_LATE_ATTACH, error);
}

bool session_has(const struct session *session, pid_t pid)
{
	return collector_find_tracee(&session->collector, pid) != NULL;
}

/* What the kernel has seen of it so far is taken first, as there is to be a new baseline. */
static int look_for_runtime(struct session *session, pid_t pid, enum arrival arrival,
			    struct error *error)
{
	struct tracee *tracee;
	int found;

	if (snapshot(session, error))
		return -1;
	tracee = collector_find_tracee(&session->collector, pid);
	found = tracee ? tracee_find_arena(tracee, error) : 0;
	if (found > 0 && start_counting(session, tracee, arrival, error))
		return -1;
	return found > 0 && arrival != ARRIVAL_ANNOUNCED
		       ? session_lose(session, LOSS_LATE_ATTACH, error)
	       : found < 0 ? -1
			   : 0;
}

/* A child of a fork stays idle unless it is asked for, and a program that is about to announce
 * itself will. */
static bool is_wanted(const struct session *session, const struct tracee *tracee,
		      enum arrival arrival)
{
	if (arrival == ARRIVAL_DESCENDANT)
		return tracee_has_arena(tracee) &&
		       !(tracee->arena.flags &
			 (ARENA_ANNOUNCED | (session->options.follow_forks ? 0 : ARENA_FORKED)));
	return tracee_has_arena(tracee) || session_looks_at_code(&session->options);
}

int session_add(struct session *session, pid_t pid, enum arrival arrival, struct error *error)
{
	struct tracee *tracee;
	int result;

	/* The PID may be that of a program that has just ended, by exec. */
	if (session_has(session, pid) && session_check(session, error))
		return -1;
	tracee = collector_find_tracee(&session->collector, pid);
	if (tracee)
		return !tracee_has_arena(tracee) && look_for_runtime(session, pid, arrival, error)
			       ? -1
			       : 1;
	tracee = tracee_open(pid, &session->collector, error);
	if (!tracee)
		return -1;
	result = tracee_find_arena(tracee, error) < 0 ? -1 : is_wanted(session, tracee, arrival);
	if (result > 0 && start_tracee(session, tracee, arrival, error))
		result = -1;
	if (result <= 0) {
		tracee_free(tracee, &session->collector);
		return result;
	}
	tracee->has_new_code = false;
	tracee->next = session->collector.tracees;
	session->collector.tracees = tracee;
	return 1;
}

size_t session_programs_seen(const struct session *session)
{
	return session->programs_seen;
}

int session_lose(struct session *session, enum loss_cause cause, struct error *error)
{
	return accumulator_lose(accumulator_of(session), cause, 1, error);
}

int session_check_functions(const struct session *session, struct error *error)
{
	const struct collector *collector = &session->collector;

	if (session->refusal.message[0]) {
		*error = session->refusal;
		return -1;
	}
	for (size_t index = 0; index < session->options.functions.probed.count; index++) {
		if (collector->matched[index])
			continue;
		*error = collector->unmatched;
		return error->message[0]
			       ? -1
			       : error_set(
					 error,
					 "no program of the command could be probed; run one that is not set-user-ID, and let wrappers pass on the environment");
	}
	return 0;
}

struct warnings *session_warnings(struct session *session)
{
	return &session->collector.warnings;
}

int session_descriptor(const struct session *session)
{
	return session->collector.alarms;
}

int session_check(struct session *session, struct error *error)
{
	struct collector *collector = &session->collector;
	bool checks_cost = clock_nanos(CLOCK_MONOTONIC) > session->next_cost_check_nanos;
	/* The shards of threads that have exited are set aside until they have been read. */
	bool stale = session->options.per_thread || checks_cost;

	accumulator_of(session);
	if (collector_check(collector, &stale, error))
		return -1;
	/* A plugin may have brought a runtime. */
	for (const struct tracee *tracee = collector->tracees; tracee; tracee = tracee->next)
		if (tracee->has_new_code && !tracee->ended && !tracee_has_arena(tracee))
			return look_for_runtime(session, tracee->process.pid, ARRIVAL_EXEC, error);
	if (stale ? snapshot(session, error) : collector_take_events(collector, error))
		return -1;
	if (checks_cost)
		check_cost(session);
	return 0;
}

int session_count_calls(struct session *session, uint64_t *calls, struct error *error)
{
	int result = snapshot(session, error);

	*calls = session->collector.accumulator.all_calls;
	return result;
}

/* Lets the kernel's ledger reach what the runtime had promised, so that the two are compared. */
static int settle(struct session *session, struct error *error)
{
	struct accumulator *accumulator = accumulator_of(session);
	bool paused = accumulator->every_event;

	for (struct tracee *tracee = session->collector.tracees; tracee && paused;
	     tracee = tracee->next)
		paused = !tracee_has_arena(tracee) || tracee_pause(tracee, &session->collector);
	for (int attempt = 0; attempt < SETTLE_TRIES; attempt++) {
		if (snapshot(session, error))
			return -1;
		if (!paused || !session->collector.tracees ||
		    (!accumulator->calls_in_traps && accumulator_is_level(accumulator)))
			break;
		usleep(1000);
	}
	return 0;
}

struct profile *session_end_window(struct session *session, bool last, struct error *error)
{
	struct accumulator *accumulator = accumulator_of(session);
	struct window *window = &accumulator->window->window;
	enum span_clock clock = session->clock;
	double cycles_per_nano;
	bool stale = true;

	if (collector_check(&session->collector, &stale, error) ||
	    (last && settle(session, error)) || snapshot(session, error))
		return NULL;
	for (struct tracee *tracee = session->collector.tracees; tracee; tracee = tracee->next) {
		tracee_tidy_settings(tracee, &session->collector);
		tracee_begin_window(tracee);
	}
	if (last && session->next_cost_check_nanos != INT64_MAX)
		check_cost(session);
	if (last)
		slow_rules_check(&session->options, accumulator->window,
				 &session->collector.warnings);
	cycles_per_nano = session->collector.timebase.cycles_per_nano[clock];
	accumulator->window->calibration.cycles_per_second = cycles_per_nano * NANOS_PER_SECOND;
	window->start_unix_nanos = session->window_start_unix_nanos;
	window->duration_nanos = llrint((double)(session->last_snapshot.cycles[clock] -
						 session->window_start.cycles[clock]) /
					cycles_per_nano);
	session->window_start = session->last_snapshot;
	session->window_start_unix_nanos += window->duration_nanos;
	if (accumulator_finish_window(accumulator, error))
		return NULL;
	session->window_is_out = true;
	return accumulator->window;
}
