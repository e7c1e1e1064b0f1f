/* SPDX-License-Identifier: MIT */
#include "collect/causes/slow_calls.h"

#include "collect/causes/chain.h"
#include "collect/causes/consumers.h"
#include "collect/counters/syscall_names.h"
#include "collect/runtimes/common/slow_rules.h"

#include <math.h>

struct account {
	const struct watched_tracee *tracee;
	struct sample_book *samples;
	struct accumulator *accumulator;
	const struct slow_event *event;
	struct slow_call *slow;
	int64_t start, end;   /* CLOCK_MONOTONIC */
	int64_t waited_nanos; /* for work */
	struct error *error;
};

/* Such a call is timed in nanoseconds, and comes without the calls inside it. */
static bool is_kept_by_kernel(const struct slow_event *event)
{
	return event->event.address & SPAN_ADDRESS_IN_KERNEL;
}

static int64_t to_nanos(const struct account *account, uint64_t cycles)
{
	double rate =
		is_kept_by_kernel(account->event)
			? 1
			: account->tracee->context->timebase
				  .cycles_per_nano[tracee_clock(account->tracee->spans->tracee)];

	return llrint(fmin((double)cycles, (double)ARENA_CALL_CYCLES_MAX) / rate);
}

static uint32_t path_of_node(const struct watched_tracee *tracee, const struct slow_event *event,
			     uint64_t node)
{
	const struct engine_tracee *spans = tracee->spans;

	if (is_kept_by_kernel(event))
		return engine_path_at(spans, event->event.address);
	return spans->addresses_are_nodes
		       ? engine_path_at(spans, spans->engine->type->node_address(
						       spans, event->report.slot, node))
		       : 0;
}

static int add_step(struct account *account, uint32_t path, struct step *step)
{
	if (accumulator_spell(account->accumulator, path, &step->path, account->error))
		return -1;
	return slow_call_add_step(account->slow, step, account->error);
}

static int add_child(struct account *account, uint32_t path, struct step step)
{
	static const enum step_kind kinds[PATH_KINDS] = {
		[PATH_WAIT] = STEP_WAIT, [PATH_RECORD] = STEP_RECORD
	};

	step.kind = kinds[accumulator_window(account->accumulator)->paths[path].kind];
	if (step.kind == STEP_WAIT && account->waited_nanos < account->end - account->start)
		account->waited_nanos += step.duration_nanos;
	/* A record's place on the trail is the moment at which it was made. */
	if (step.kind == STEP_RECORD && step.count == 1 && !is_kept_by_kernel(account->event))
		step.offset_nanos -= step.duration_nanos;
	return path ? add_step(account, path, &step) : 0;
}

static int add_trail(struct account *account)
{
	const struct slow_event *event = account->event;

	for (const struct trail_call *call = event->inside; call < event->inside + event->count;
	     call++)
		if (add_child(account, path_of_node(account->tracee, event, call->node),
			      (struct step){ .offset_nanos = to_nanos(
						     account, call->start - event->report.start),
					     .duration_nanos = to_nanos(account, call->cycles),
					     .count = call->calls }))
			return -1;
	return 0;
}

static int add_long_calls(struct account *account, uint32_t path)
{
	const struct track *track = sched_history_track(
		account->tracee->history, account->event->event.tid, TRACK_LONG_CALLS);
	const struct path *paths = accumulator_window(account->accumulator)->paths;

	for (size_t index = track_ended_by(track, account->start); index < track->count; index++) {
		const struct interval *call = track_at(track, index);

		if (call->end <= account->end && paths[call->path].depth > paths[path].depth &&
		    add_child(account, call->path,
			      (struct step){ .offset_nanos = call->start - account->start,
					     .duration_nanos = call->end - call->start,
					     .count = 1 }))
			return -1;
	}
	return 0;
}

static int add_interval(struct account *account, enum track_kind kind,
			const struct interval *interval)
{
	struct slow_call *slow = account->slow;
	int64_t start = interval->start > account->start ? interval->start : account->start;
	int64_t end = interval->end < account->end ? interval->end : account->end;
	struct step step = { .kind = kind == TRACK_SYSCALLS ? STEP_SYSCALL
				     : interval->blocked    ? STEP_BLOCKED
							    : STEP_RUN_QUEUE,
			     .held_up = interval->blocked && interval->waker.kind != WAKER_NONE,
			     .offset_nanos = start - account->start,
			     .duration_nanos = end - start,
			     .count = 1 };

	if (end <= start)
		return 0;
	slow->blocked_nanos += step.kind == STEP_BLOCKED ? end - start : 0;
	slow->run_queue_nanos += step.kind == STEP_RUN_QUEUE ? end - start : 0;
	if (accumulator_window(account->accumulator)->paths[interval->path].kind == PATH_WAIT)
		return 0;
	syscall_name(step.kind == STEP_RUN_QUEUE ? 0 : interval->syscall, step.syscall);
	if (add_step(account, interval->path, &step))
		return -1;
	return chain_blame(account->tracee->history, account->accumulator, interval, start,
			   interval->blocked ? &slow->blocked_by : &slow->cpu_taken_by,
			   account->error);
}

static int add_track(struct account *account, enum track_kind kind)
{
	const struct track *track =
		sched_history_track(account->tracee->history, account->event->event.tid, kind);

	if (track->forgotten_until > account->start) {
		account->slow->partial = true;
		account->slow->has_split &= kind != TRACK_ABSENCES;
	}
	for (size_t index = track_ended_by(track, account->start); index < track->count; index++) {
		struct interval interval = kind == TRACK_ABSENCES
						   ? chain_absence(track, index, account->end)
						   : *track_at(track, index);

		if (add_interval(account, kind, &interval))
			return -1;
	}
	return 0;
}

/* A call that was slow for its waits alone ran only what ordinary calls do. */
static int add_samples(struct account *account)
{
	struct slow_call *slow = account->slow;
	int64_t on_cpu_nanos =
		slow->call.duration_nanos - slow->blocked_nanos - slow->run_queue_nanos;

	if (!account->samples || !account->tracee->context->options->why ||
	    (2 * on_cpu_nanos < slow->threshold_nanos &&
	     4 * on_cpu_nanos < slow->call.duration_nanos))
		return 0;
	return samples_list_call(
		account->samples,
		(struct stretch){ account->event->event.tid, account->start, account->end },
		&slow->ran, account->error);
}

static int fill(struct account *account, uint32_t path, int64_t threshold_nanos)
{
	const struct slow_report *report = &account->event->report;
	struct accumulator *accumulator = account->accumulator;
	struct slow_call *slow = account->slow;
	bool on_thread = accumulator_window(accumulator)->paths[path].kind != PATH_RECORD;
	int64_t start = account->start + account->tracee->context->timebase.unix_offset_nanos;

	if ((is_kept_by_kernel(account->event) ? add_long_calls(account, path)
					       : add_trail(account)) ||
	    accumulator_spell(accumulator, path, &slow->path, account->error))
		return -1;
	words_hold(slow->path);
	if (account->end - account->start - account->waited_nanos <= threshold_nanos)
		return 0;
	slow->call = (struct call){ .start_unix_nanos = start > 0 ? start : 0,
				    .duration_nanos = account->end - account->start,
				    .id = report->id,
				    .pid = account->event->own_pid,
				    .tid = report->tid,
				    .has_id = report->flags & SLOW_HAS_ID };
	slow->labels = words_hold(accumulator_window(accumulator)->paths[path].labels);
	slow->threshold_nanos = threshold_nanos;
	slow->partial = report->flags & SLOW_PARTIAL;
	slow->has_split = on_thread && (accumulator_window(accumulator)->metrics & METRICS_SCHED);
	if (on_thread && (add_track(account, TRACK_SYSCALLS) || add_track(account, TRACK_ABSENCES)))
		return -1;
	if (on_thread ? add_samples(account)
		      : consumers_note_wait(account->tracee, path, account->event->event.tid,
					    account->start, account->end, account->error))
		return -1;
	if (slow_call_tidy(slow, account->error) ||
	    accumulator_lose(accumulator, LOSS_SLOW_STEPS, slow->partial, account->error))
		return -1;
	return notes_add_slow_call(&accumulator_window(accumulator)->paths[path].notes, slow,
				   account->error);
}

int slow_calls_add(const struct watched_tracee *tracee, struct sample_book *samples,
		   const struct slow_event *event, struct error *error)
{
	struct account account = { .tracee = tracee,
				   .samples = samples,
				   .accumulator = tracee->context->accumulator,
				   .event = event,
				   .error = error };
	uint32_t path = path_of_node(tracee, event, event->report.node);
	int64_t threshold_nanos =
		path ? slow_rules_threshold(tracee->context->options,
					    accumulator_window(account.accumulator), path)
		     : -1;
	int result;

	if (!path || accumulator_window(account.accumulator)->paths[path].kind == PATH_WAIT)
		return 0;
	if (threshold_nanos < 0 && tracee->context->options->why && event->report.unusual_cycles)
		threshold_nanos = to_nanos(&account, event->report.unusual_cycles);
	account.start = is_kept_by_kernel(event)
				? (int64_t)event->report.start
				: watched_tracee_nanos(tracee, event->report.start);
	account.end = account.start + to_nanos(&account, event->report.cycles);
	if (threshold_nanos < 0 || account.end < (int64_t)tracee->baseline_nanos)
		return 0;
	account.slow = slow_call_new(error);
	result = account.slow ? fill(&account, path, threshold_nanos) : -1;
	slow_call_drop(account.slow);
	return result;
}
