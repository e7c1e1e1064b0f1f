/* SPDX-License-Identifier: MIT */
/*
 * A tail is some slow calls of one path. Each file of this folder finds one family of causes in it,
 * and says how much of each call a cause took.
 */
#ifndef SPANBPF_EXPLAIN_TAIL_TAIL_H
#define SPANBPF_EXPLAIN_TAIL_TAIL_H

#include "explain/caption.h"

#define TAIL_CAUSES_MAX 16

struct tail_cause {
	const char *kind; /* its name in the JSON */
	/* Any machine does this to a call now and then, so it must be larger to be a finding. */
	bool is_everyday;
	struct caption text; /* as in "blocked in GET > lock, behind PUT > flush in fsync" */
	struct culprit culprit;
	char syscall[SYSCALL_NAME_BYTES]; /* the one that it blocks in, or "" */
	double nanos;
	size_t calls;
	double *nanos_by_call;
};

/* The caller sets the first four members, and zeroes the rest. */
struct tail {
	const struct profile *profile;
	const struct slow_call *const *calls;
	size_t count;
	double usual_cpu_nanos; /* what an ordinary call of the path spends on a CPU */

	double nanos; /* the calls' time, less their usual CPU time and their waits for work */
	struct tail_cause causes[TAIL_CAUSES_MAX]; /* the largest is first */
	size_t cause_count;
};

/* Some system calls only ever wait for work, as a SPANBPF_WAIT does. */
bool tail_is_wait_for_work(const struct profile *profile, const char *syscall);
/* A call's time, less its waits for work. */
double tail_busy_nanos(const struct tail *tail, const struct slow_call *slow);
/* A call's time on a run queue, and the part of it that only a CPU's waking after a block took. */
double tail_run_queue_nanos(const struct slow_call *slow);
double tail_waking_nanos(const struct slow_call *slow);
/* A call's time on a CPU, beyond that of an ordinary call. */
double tail_extra_cpu_nanos(const struct tail *tail, const struct slow_call *slow);

/* Returns the cause of that kind, or else a new one; or NULL. */
struct tail_cause *tail_cause_of_kind(struct tail *tail, const char *kind, struct error *error);
/* Returns a new cause, or NULL. */
struct tail_cause *tail_add_cause(struct tail *tail, const char *kind, struct error *error);
void tail_charge(struct tail_cause *cause, size_t call, double nanos);
void tail_release(struct tail *tail);

#endif
