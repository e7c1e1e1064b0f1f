/* SPDX-License-Identifier: MIT */
#include "collect/session/session.h"

#include "collect/counters/accumulator.h"
#include "collect/runtimes/slow_rules.h"
#include "collect/session/collector.h"
#include "collect/session/engine_table.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

/* The last window waits at most this many milliseconds for the engine to settle. */
#define SETTLE_TRIES 50

struct session {
	struct session_options options; /* as the engine has fitted them */
	struct session_parts parts;
	struct collector *collector;
	struct instant window_start;
	int64_t window_start_unix_nanos;
	bool window_is_out; /* the caller has been given the window, which is yet to be cleared */
};

int session_check_options(const struct session_options *options, struct error *error)
{
	struct session_options copy = *options;

	return engine_table_choose(options)->fit_options(&copy, error);
}

bool session_reads_code(const struct session_options *options)
{
	return engine_table_choose(options)->reads_code || options->stack_hertz > 0;
}

bool session_could_record_slow_calls(const struct session_options *options)
{
	return engine_table_choose(options)->records_slow_calls;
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
	if (type->fit_options(&session->options, error) == 0 &&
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

/* Takes over the tracee. */
static int start_tracee(struct session *session, struct tracee *tracee, enum arrival arrival,
			struct error *error)
{
	struct profile *window = accumulator_window(open_window(session));

	if (collector_attach(session->collector, tracee, session_reads_code(&session->options),
			     arrival, error))
		return -1;
	if (arrival == ARRIVAL_NAMED)
		start_first_window(session, collector_last_moment(session->collector));
	/* The profile is named after the first process, and follows that process through exec. */
	if (session_programs_seen(session) == 1 || window->pid == tracee_pid(tracee)) {
		window->pid = tracee_pid(tracee);
		if (profile_set_command(window, tracee_process(tracee)->command, error))
			return -1;
	}
	return arrival == ARRIVAL_EXEC || arrival == ARRIVAL_DESCENDANT
		       ? session_lose(session, LOSS_LATE_ATTACH, error)
		       : 0;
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

/*
 * The search of `run` passes over a program that is about to announce itself. It also passes over
 * the child of a fork, unless the user has asked for those.
 */
static bool is_wanted(const struct session *session, struct tracee *tracee, enum arrival arrival)
{
	const struct arena_file *arena = tracee_arena(tracee);
	uint32_t unwanted = ARENA_ANNOUNCED | (session->options.follow_forks ? 0 : ARENA_FORKED);

	if (arrival == ARRIVAL_DESCENDANT)
		return arena && !(arena->flags & unwanted);
	return arena || session_reads_code(&session->options);
}

int session_add(struct session *session, const struct process_id *id, enum arrival arrival,
		struct error *error)
{
	struct tracee *tracee;

	/* The tracee that has this PID may have just ended, by exec. */
	if (session_has(session, id->pid) && session_check(session, error))
		return -1;
	tracee = collector_find(session->collector, id->pid);
	if (tracee)
		return !tracee_arena(tracee) && look_for_runtime(session, id->pid, arrival, error)
			       ? -1
			       : 1;
	tracee = tracee_open(id, &session->parts.context, error);
	if (!tracee)
		return -1;
	if (is_wanted(session, tracee, arrival))
		return start_tracee(session, tracee, arrival, error) ? -1 : 1;
	tracee_free(tracee);
	return 0;
}

int session_add_pid(struct session *session, pid_t pid, enum arrival arrival, struct error *error)
{
	struct process_id id;
	int result =
		process_id_pin(&id, pid, error) ? -1 : session_add(session, &id, arrival, error);

	process_id_close(&id);
	return result;
}

bool session_has(const struct session *session, pid_t pid)
{
	return collector_find(session->collector, pid) != NULL;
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

int session_descriptor(const struct session *session)
{
	return collector_descriptor(session->collector);
}

int session_check(struct session *session, struct error *error)
{
	const struct tracee *changed;

	open_window(session);
	if (collector_check(session->collector, error))
		return -1;
	/* A plugin may have brought a runtime. */
	changed = collector_find_new_code(session->collector);
	return changed ? look_for_runtime(session, tracee_pid(changed), ARRIVAL_EXEC, error)
		       : collector_catch_up(session->collector, error);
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

struct profile *session_end_window(struct session *session, bool last, struct error *error)
{
	struct accumulator *accumulator = open_window(session);
	struct profile *profile = accumulator_window(accumulator);
	struct engine *engine = session->parts.engine;

	if (collector_check(session->collector, error) || (last && settle(session, error)) ||
	    collector_snapshot(session->collector, error))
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
