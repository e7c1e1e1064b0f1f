/* SPDX-License-Identifier: MIT */
/* A native stack as a chain of paths in the accumulator's window, with the line that each is at. It
 * can be charged again and again, in this window and in later ones. */
#ifndef SPANBPF_COLLECT_COUNTERS_STACK_TRACE_H
#define SPANBPF_COLLECT_COUNTERS_STACK_TRACE_H

#include "collect/counters/accumulator.h"

/* All zeros is an empty trace, to which a charge adds nothing. */
struct stack_trace {
	struct trace_step {
		uint32_t path;
		struct source_line line; /* the trace holds a reference to the file */
	} * steps; /* the path that the stack is under, and then its frames from the outermost */
	size_t count, capacity;
	uint32_t span; /* whose function the next place may be; or 0 */
};

/* Starts afresh under `host`. `span` is the span that was open, or 0. */
int stack_trace_start(struct stack_trace *trace, struct accumulator *accumulator, uint32_t host,
		      uint32_t span, bool is_cut, struct error *error);
/* Adds the frames of a place that the last one has called. A NULL place is a failure to find it. */
int stack_trace_add(struct stack_trace *trace, struct accumulator *accumulator,
		    const struct place *place, struct error *error);
void stack_trace_clear(struct stack_trace *trace);
void stack_trace_release(struct stack_trace *trace);

/* Returns the innermost path, or 0. */
uint32_t stack_trace_path(const struct stack_trace *trace);
/* `at_death` is as for accumulator_add_line. */
int stack_trace_charge(const struct stack_trace *trace, struct accumulator *accumulator,
		       const struct amounts *amounts, bool at_death, struct error *error);

#endif
