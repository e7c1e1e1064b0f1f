/* SPDX-License-Identifier: MIT */
#include "explain/tail/tail.h"

#include "base/array.h"

#include <math.h>
#include <stdlib.h>

#define WAKING_NANOS_MAX 100000

bool tail_is_wait_for_work(const struct profile *profile, const char *syscall)
{
	static const char *const waits[] = { "epoll_wait",    "epoll_pwait",	"epoll_pwait2",
					     "accept",	      "accept4",	"pause",
					     "rt_sigsuspend", "rt_sigtimedwait" };

	for (size_t index = 0; !profile->has_only_marked_waits && index < ARRAY_LENGTH(waits);
	     index++)
		if (strcmp(syscall, waits[index]) == 0)
			return true;
	return false;
}

double tail_busy_nanos(const struct tail *tail, const struct slow_call *slow)
{
	double nanos = (double)slow->call.duration_nanos;

	for (size_t index = 0; index < slow->step_count; index++) {
		const struct step *step = &slow->steps[index];

		if (step->kind == STEP_WAIT ||
		    (step->kind == STEP_BLOCKED &&
		     tail_is_wait_for_work(tail->profile, step->syscall)))
			nanos -= (double)step->duration_nanos;
	}
	return fmax(0, nanos);
}

double tail_run_queue_nanos(const struct slow_call *slow)
{
	double nanos = 0;

	for (size_t index = 0; slow->has_split && index < slow->step_count; index++)
		if (slow->steps[index].kind == STEP_RUN_QUEUE)
			nanos += (double)slow->steps[index].duration_nanos;
	return nanos;
}

double tail_waking_nanos(const struct slow_call *slow)
{
	double blocks = 0;

	for (size_t index = 0; index < slow->step_count; index++)
		if (slow->steps[index].kind == STEP_BLOCKED)
			blocks += (double)slow->steps[index].count;
	return fmax(0, fmin(blocks * WAKING_NANOS_MAX,
			    tail_run_queue_nanos(slow) - blame_sum(&slow->cpu_taken_by)));
}

double tail_extra_cpu_nanos(const struct tail *tail, const struct slow_call *slow)
{
	double nanos = (double)slow->call.duration_nanos - (double)slow->blocked_nanos -
		       (double)slow->run_queue_nanos;

	return slow->has_split
		       ? fmax(0, fmin(nanos, tail_busy_nanos(tail, slow)) - tail->usual_cpu_nanos)
		       : 0;
}

struct tail_cause *tail_add_cause(struct tail *tail, const char *kind, struct error *error)
{
	double *nanos_by_call = tail->cause_count < TAIL_CAUSES_MAX
					? calloc(tail->count, sizeof(*nanos_by_call))
					: NULL;

	if (!nanos_by_call) {
		(void)error_no_memory(error);
		return NULL;
	}
	tail->causes[tail->cause_count] =
		(struct tail_cause){ .kind = kind, .nanos_by_call = nanos_by_call };
	return &tail->causes[tail->cause_count++];
}

struct tail_cause *tail_cause_of_kind(struct tail *tail, const char *kind, struct error *error)
{
	for (size_t index = 0; index < tail->cause_count; index++)
		if (strcmp(tail->causes[index].kind, kind) == 0)
			return &tail->causes[index];
	return tail_add_cause(tail, kind, error);
}

void tail_charge(struct tail_cause *cause, size_t call, double nanos)
{
	if (nanos <= 0)
		return;
	cause->calls += cause->nanos_by_call[call] <= 0;
	cause->nanos_by_call[call] += nanos;
	cause->nanos += nanos;
}

void tail_release(struct tail *tail)
{
	while (tail->cause_count)
		free(tail->causes[--tail->cause_count].nanos_by_call);
}
