/* SPDX-License-Identifier: MIT */
/* What the user has asked a session to collect. */
#ifndef SPANBPF_COLLECT_OPTIONS_H
#define SPANBPF_COLLECT_OPTIONS_H

#include "code/choice.h"
#include "parse/values.h"

struct session_options {
	bool every_event;
	bool per_thread;
	bool follow_forks;
	bool sampled;		  /* hot, short paths are timed on a share of their calls */
	struct text_list watched; /* but not those that match these; it outlasts the session */
	bool sched, syscalls, faults, alloc, counters;
	bool why;		    /* calls are also slow if they are unusual for their path */
	struct slow_rule_list slow; /* it outlasts the session */
	struct function_choice functions; /* likewise */
	double stack_hertz;		  /* 0: no samples */
	int64_t overhead_nanos; /* of a span, in place of the calibrated cost; negative for none */
};

/* Whether a program needs no runtime to be profiled. */
static inline bool session_looks_at_code(const struct session_options *options)
{
	return options->functions.probed.count || options->stack_hertz > 0;
}

#endif
