/* SPDX-License-Identifier: MIT */
/* Turns an unwound sample into a trace, under the span that it was taken in. */
#ifndef SPANBPF_COLLECT_CAUSES_SAMPLE_TRACES_H
#define SPANBPF_COLLECT_CAUSES_SAMPLE_TRACES_H

#include "code/helper/protocol.h"
#include "collect/causes/watched_tracee.h"
#include "collect/counters/stack_trace.h"

/* An unwound sample, with all that must be looked up at once. It is cut short after its frames. */
struct located_stack {
	struct event event;
	uint32_t span; /* the path of the one that was open, or 0 */
	uint32_t host; /* the path that the frames go under */
	bool is_cut;
	uint32_t kernel_count, count;
	struct code_address
		frames[STACK_KERNEL_FRAMES_MAX + UNWIND_FRAMES_MAX]; /* from the innermost */
};

int located_stack_fill(struct located_stack *located, const struct watched_tracee *tracee,
		       const struct stack_event *copy, const struct unwound_stack *stack,
		       struct error *error);

static inline size_t located_stack_bytes(const struct located_stack *located)
{
	return offsetof(struct located_stack, frames) + located->count * sizeof(located->frames[0]);
}

/*
 * The trace is left empty for a stack inside the runtime, whose time is no part of any net time,
 * and for one that waits in a function of --idle.
 */
int sample_trace_make(struct stack_trace *trace, const struct watched_tracee *tracee,
		      const struct located_stack *located, struct error *error);

#endif
