/* SPDX-License-Identifier: MIT */
#include "collect/session/session.h"

#include "collect/counters/accumulator.h"
#include "collect/runtimes/common/slow_rules.h"
#include "collect/session/collector.h"
#include "collect/session/engine_table.h"
#include "collect/session/rights.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

/* The last window waits at most this many milliseconds for the engine to settle. */
#define SETTLE_TRIES 50
/* Under --stacks or --func, an heir of this age becomes a tracee. One check spends only so long on
 * that. */
#define HEIR_NANOS NANOS_PER_SECOND
#define ADOPTING_NANOS (20 * NANOS_PER_MILLI)

struct session {
	struct session_options options; /* as the engine has fitted them */
	struct session_parts parts;
	struct collector *collector;
	struct error notice;
	struct instant window_start;
	int64_t window_start_unix_nanos;
	bool window_is_out; /* the caller has been given the window, which is yet to be cleared */
};

int session_check_options(const struct session_options *options, struct error *error)
{
	struct session_options copy = *options;

	return rights_check_options(options, error)
		       ? -1
		       : engine_table_choose(options)->fit_options(&copy, error);
}

bool session_reads_code(const struct session_options *options)
{
	return engine_table_choose(options)->reads_code || options->patch ||
	       options->stack_hertz > 0;
}

/* Every function that may add to the window calls this first. */
static struct accumulator *open_window(struct session *session)
{
	if (session->window_is_out)
		accumulator_next_window(session->parts.context.accumulator);
	session->window_is_out = false;
	return session->parts.context.accumulator;
}

static void start_first_window(struct session *session, struct instant start)
{
	session->window_start = start;
	session->window_start_unix_nanos = (int64_t)start.cycles[SPAN_CLOCK_MONOTONIC] +
					   session->parts.context.timebase.unix_offset_nanos;
}

struct session *session_new(const struct session_options *options, struct error *error)
{
	const struct engine_type *type = engine_table_choose(options);
	struct session *session = calloc(1, sizeof(*session));

	if (!session) {
		(void)error_no_memory(error);
		return NULL;
	}
	session->options = *options;
	if (rights_fit_options(&session->options, &session->notice, error) == 0 &&
	    type->fit_options(&session->options, error) == 0 &&
	    session_parts_start(&session->parts, type, &session->options, error) == 0)
		session->collector = collector_new(&session->parts, error);
	if (!session->collector) {
		session_free(session);
		return NULL;
	}
	start_first_window(session, instant_now());
	return session;
}

void session_free(struct session *session)
{
	if (!session)
		return;
	collector_free(session->collector);
	session_parts_release(&session->parts);
	free(session);
}

static enum code_need code_need_of(const struct session *session, struct tracee *tracee)
{
	if (session_reads_code(&session->options) || session->options.why)
		return CODE_FOLLOWED;
	return tracee_family(tracee) && (tracee_runtime(tracee)->flags & ARENA_FORKED) &&
			       session_programs_seen(session)
		       ? CODE_UNUSED
		       : CODE_NAMED;
}

static int note_if_late(struct session *session, enum arrival arrival, struct error *error)
{
	return arrival == ARRIVAL_EXEC || arrival == ARRIVAL_DESCENDANT
		       ? session_lose(session, LOSS_LATE_ATTACH, error)
		       : 0;
}

/* Takes over the tracee. */
static int start_tracee(struct session *session, struct tracee *tracee, enum arrival arrival,
			struct error *error)
{
	struct profile *window = accumulator_window(open_window(session));

	if (collector_attach(session->collector, tracee, code_need_of(session, tracee), arrival,
			     error))
		return -1;
	if (arrival == ARRIVAL_NAMED)
		start_first_window(session, collector_last_moment(session->collector));
	/* The profile is named after the first process, and follows that process through exec. */
	if (session_programs_seen(session) == 1 || window->pid == tracee_pid(tracee)) {
		window->pid = tracee_pid(tracee);
		if (profile_set_command(window, tracee_process(tracee)->command, error))
			return -1;
	}
	return note_if_late(session, arrival, error);
}

/* A new runtime needs a new baseline, so a snapshot first saves what has been seen so far. */
static int look_for_runtime(struct session *session, pid_t pid, enum arrival arrival,
			    struct error *error)
{
	struct tracee *tracee;
	int found;

	if (collector_snapshot(session->collector, error))
		return -1;
	tracee = collector_find(session->collector, pid);
	found = tracee ? tracee_find_runtime(tracee, error) : 0;
	if (found <= 0)
		return found;
	if (collector_attach_runtime(session->collector, tracee, arrival, error))
		return -1;
	return arrival == ARRIVAL_ANNOUNCED ? 0 : session_lose(session, LOSS_LATE_ATTACH, error);
}

static int check_tracees(struct session *session, bool is_routine, struct error *error)
{
	const struct tracee *changed;

	open_window(session);
	if (collector_check(session->collector, is_routine, error))
		return -1;
	/* A plugin may have brought a runtime. */
	changed = collector_find_new_code(session->collector);
	return changed ? look_for_runtime(session, tracee_pid(changed), ARRIVAL_EXEC, error)
		       : collector_catch_up(session->collector, error);
}

/*
 * The search of `run` passes over a program that is about to announce itself. It also passes over
 * the child of a fork, unless the user has asked for those.
 */
static bool is_wanted(const struct session *session, struct tracee *tracee, enum arrival arrival)
{
	const struct runtime_facts *runtime = tracee_runtime(tracee);
	uint32_t unwanted = ARENA_ANNOUNCED | (session->options.follow_forks ? 0 : ARENA_FORKED);

	if (arrival == ARRIVAL_DESCENDANT)
		return runtime && !(runtime->flags & unwanted);
	return runtime || session_reads_code(&session->options);
}

static enum added how_added(const struct session *session, pid_t pid)
{
	const struct tracee *tracee = collector_find(session->collector, pid);

	return tracee && collector_covers_children(session->collector, tracee) ? ADDED_WITH_CHILDREN
									       : ADDED_ALONE;
}

/*
 * A child needs no tracee of its own unless the kernel's events are wanted. Returns 1 if it is
 * counted without one, 0 if it is not, or -1.
 */
static int add_as_child(struct session *session, struct tracee *tracee, enum arrival arrival,
			struct error *error)
{
	struct engine *engine = session->parts.engine;
	int result;

	if (!engine->type->add_child || session->parts.context.watcher || !tracee_family(tracee) ||
	    !(tracee_runtime(tracee)->flags & ARENA_FORKED))
		return 0;
	if (engine->type->is_counting(engine, tracee))
		return 1;
	open_window(session);
	result = engine->type->add_child(engine, tracee, error);
	return result > 0 && note_if_late(session, arrival, error) ? -1 : result;
}

static enum added add_program(struct session *session, const struct process_id *id,
			      enum arrival arrival, struct error *error)
{
	struct tracee *tracee;
	int as_child;

	if (session_programs_seen(session) && process_check_spare_descriptors(id->pid, error))
		return ADD_FAILED;
	tracee = tracee_open(id, &session->parts.context, error);
	if (!tracee)
		return ADD_FAILED;
	if (!is_wanted(session, tracee, arrival)) {
		tracee_drop(tracee);
		return NOT_ADDED;
	}
	as_child = add_as_child(session, tracee, arrival, error);
	if (!as_child)
		return start_tracee(session, tracee, arrival, error) ? ADD_FAILED
								     : how_added(session, id->pid);
	tracee_drop(tracee);
	return as_child < 0 ? ADD_FAILED : ADDED_WITH_CHILDREN;
}

enum added session_add(struct session *session, const struct process_id *id, enum arrival arrival,
		       struct error *error)
{
	const struct watcher *watcher = session->parts.context.watcher;
	struct tracee *tracee;

	/* The tracee that has this PID may have just ended, by exec. */
	if (session_has(session, id->pid) && check_tracees(session, false, error))
		return ADD_FAILED;
	tracee = collector_find(session->collector, id->pid);
	if (tracee)
		return !tracee_runtime(tracee) && look_for_runtime(session, id->pid, arrival, error)
			       ? ADD_FAILED
			       : how_added(session, id->pid);
	if (watcher && arrival != ARRIVAL_HEIR && arrival != ARRIVAL_ANNOUNCED &&
	    watcher->type->has_heir(watcher, id->pid))
		return ADDED_WITH_CHILDREN;
	return add_program(session, id, arrival, error);
}

enum added session_add_pid(struct session *session, pid_t pid, enum arrival arrival,
			   struct error *error)
{
	struct process_id id;
	enum added result = process_id_pin(&id, pid, error)
				    ? ADD_FAILED
				    : session_add(session, &id, arrival, error);

	process_id_close(&id);
	return result;
}

bool session_has(const struct session *session, pid_t pid)
{
	return collector_find(session->collector, pid) != NULL;
}

bool session_misses_forks(const struct session *session, pid_t pid)
{
	struct tracee *tracee = collector_find(session->collector, pid);
	const struct runtime_facts *runtime = tracee ? tracee_runtime(tracee) : NULL;

	return tracee && !collector_covers_children(session->collector, tracee) &&
	       !tracee_arena(tracee) && !(runtime && (runtime->flags & ARENA_CHILDREN_APART));
}

bool session_can_hand_over(const struct session *session)
{
	return collector_is_leased(session->collector);
}

void session_date_window_from_now(struct session *session)
{
	start_first_window(session, instant_now());
}

size_t session_programs_seen(const struct session *session)
{
	return collector_programs_seen(session->collector);
}

int session_lose(struct session *session, enum loss_cause cause, struct error *error)
{
	return accumulator_lose(open_window(session), cause, 1, error);
}

struct warnings *session_warnings(struct session *session)
{
	return &session->parts.context.warnings;
}

const char *session_notice(const struct session *session)
{
	return session->notice.message[0] ? session->notice.message : NULL;
}

bool session_uses_bpf(const struct session *session)
{
	return !session->options.no_bpf;
}

int session_descriptor(const struct session *session)
{
	return collector_descriptor(session->collector);
}

static bool adopts_old_heirs(const struct session *session)
{
	const struct engine_type *type = session->parts.engine->type;

	return session->options.stack_hertz > 0 ||
	       (type->adopts_heirs && type->adopts_heirs(&session->options));
}

/*
 * An heir needs a tracee of its own once its owner has ended. So does one that lives long enough to
 * load code that its owner lacks.
 */
static int adopt_heirs(struct session *session, struct error *error)
{
	struct watcher *watcher = session->parts.context.watcher;
	int64_t start = clock_nanos(CLOCK_MONOTONIC);
	struct watched_processes list;

	if (watcher->type->list_processes(watcher, &list, error))
		return -1;
	for (size_t index = 0;
	     index < list.count && clock_nanos(CLOCK_MONOTONIC) - start < ADOPTING_NANOS; index++) {
		const struct watched_process *heir = &list.processes[index];
		pid_t pid = (pid_t)list.pids[index];
		bool is_orphan =
			heir->owner != (uint32_t)pid && !session_has(session, (pid_t)heir->owner);
		struct error ignored; /* it may have ended, and is reported below if it has not */

		if (!is_orphan && (heir->owner == (uint32_t)pid || !adopts_old_heirs(session) ||
				   start - (int64_t)heir->forked_nanos < HEIR_NANOS))
			continue;
		if (session_add_pid(session, pid, ARRIVAL_HEIR, &ignored) <= NOT_ADDED && is_orphan)
			watcher->type->drop_process(watcher, pid);
		if (is_orphan && session_lose(session, LOSS_LATE_ATTACH, error))
			return -1;
	}
	return 0;
}

int session_check(struct session *session, struct error *error)
{
	if (check_tracees(session, true, error))
		return -1;
	return session->parts.context.watcher && session->options.follow_forks
		       ? adopt_heirs(session, error)
		       : 0;
}

int session_count_calls(struct session *session, uint64_t *calls, struct error *error)
{
	const struct accumulator *accumulator = open_window(session);
	int result = collector_snapshot(session->collector, error);

	*calls = accumulator_all_calls(accumulator);
	return result;
}

/* This always takes a snapshot, because some nodes and events are used only at the one after. */
static int settle(struct session *session, struct error *error)
{
	struct engine *engine = session->parts.engine;

	for (int attempt = 0; attempt < SETTLE_TRIES; attempt++) {
		bool is_settled = !engine->type->settle || engine->type->settle(engine);

		if (collector_snapshot(session->collector, error))
			return -1;
		if (is_settled)
			break;
		usleep(1000);
	}
	return 0;
}

/* Each window starts exactly where the one before it ended. */
static void date_window(struct session *session, struct profile *profile)
{
	const struct session_context *context = &session->parts.context;
	struct instant end = collector_last_moment(session->collector);
	double cycles_per_nano = context->timebase.cycles_per_nano[context->clock];
	uint64_t cycles = end.cycles[context->clock] - session->window_start.cycles[context->clock];

	profile->calibration.cycles_per_second = cycles_per_nano * NANOS_PER_SECOND;
	profile->window.start_unix_nanos = session->window_start_unix_nanos;
	profile->window.duration_nanos = llrint((double)cycles / cycles_per_nano);
	session->window_start = end;
	session->window_start_unix_nanos += profile->window.duration_nanos;
}

void session_expect_window_end(struct session *session, int64_t nanos)
{
	session->parts.context.window_due_nanos = nanos;
}

struct profile *session_end_window(struct session *session, bool last, struct error *error)
{
	struct accumulator *accumulator = open_window(session);
	struct profile *profile = accumulator_window(accumulator);
	struct engine *engine = session->parts.engine;

	if (collector_check(session->collector, false, error) || (last && settle(session, error)))
		return NULL;
	session_expect_window_end(session, 0);
	if (collector_snapshot(session->collector, error))
		return NULL;
	engine->type->end_window(engine, last);
	if (last)
		slow_rules_check(&session->options, profile, session_warnings(session));
	date_window(session, profile);
	if (accumulator_finish_window(accumulator, error))
		return NULL;
	session->window_is_out = true;
	return profile;
}

int session_check_result(const struct session *session, struct error *error)
{
	const struct engine *engine = session->parts.engine;

	return engine->type->check_result ? engine->type->check_result(engine, error) : 0;
}
