/* SPDX-License-Identifier: MIT */
/* What every module of this folder knows about a tracee whose kernel events are being watched. */
#ifndef SPANBPF_COLLECT_CAUSES_WATCHED_TRACEE_H
#define SPANBPF_COLLECT_CAUSES_WATCHED_TRACEE_H

#include "collect/causes/call_samples.h"
#include "collect/causes/sched_history.h"
#include "collect/counters/accumulator.h"
#include "collect/engines/engine.h"
#include "collect/events/watcher.h"

struct watched_tracee {
	struct session_context *context;
	struct sched_history *history;	   /* shared by all the tracees of the session */
	struct call_samples *call_samples; /* empty without --why */
	const struct engine_tracee *spans;
	pid_t pid;
	/* When its baseline and its last snapshot were taken, on CLOCK_MONOTONIC. */
	uint64_t baseline_nanos, captured_nanos;
};

/* Converts a reading of the tracee's own clock to CLOCK_MONOTONIC. */
static inline int64_t watched_tracee_nanos(const struct watched_tracee *tracee, uint64_t cycles)
{
	return timebase_nanos(&tracee->context->timebase, tracee_clock(tracee->spans->tracee),
			      cycles);
}

#endif
