/* SPDX-License-Identifier: MIT */
/* Turns an unwound sample into a trace, under the span that it was taken in. */
#ifndef SPANBPF_COLLECT_CAUSES_SAMPLE_TRACES_H
#define SPANBPF_COLLECT_CAUSES_SAMPLE_TRACES_H

#include "code/helper/protocol.h"
#include "collect/causes/watched_tracee.h"
#include "collect/counters/stack_trace.h"

/*
 * The trace is left empty for a stack inside the runtime, whose time is no part of any net time,
 * and for one that waits in a function of --idle.
 */
int sample_trace_make(struct stack_trace *trace, const struct watched_tracee *tracee,
		      const struct stack_event *copy, const struct unwound_stack *stack,
		      struct error *error);

#endif
