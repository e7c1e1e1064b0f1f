/* SPDX-License-Identifier: MIT */
/* What the user has asked a session to collect. The lists must outlive the session. */
#ifndef SPANBPF_COLLECT_OPTIONS_H
#define SPANBPF_COLLECT_OPTIONS_H

#include "parse/probe_rules.h"

/* The rate of --stacks, if another option turns it on. */
#define USUAL_HERTZ 99

struct session_options {
	bool no_bpf; /* use nothing that needs root */
	bool every_event;
	bool per_thread;
	bool follow_forks;
	uint64_t
		series; /* unless 0, this session takes over from earlier ones of the same series */
	bool sampled;	/* hot, short paths are timed on only some of their calls */
	struct text_list watched; /* patterns of the paths that are always timed in full */
	bool sched, syscalls, faults, alloc, counters;
	enum why why; /* with either kind, a call is also slow if it is unusually long for its path
		       */
	struct slow_rule_list slow;
	struct probe_choice probes;
	bool patch;	/* the chosen functions get patches, and are spans of the runtime */
	bool unpatched; /* of the chosen functions, only those that cannot be patched get uprobes */
	bool patches_from_inside; /* a preloaded library would patch them, so they need no padding
				   */
	double stack_hertz;	  /* 0 for no stack samples */
	bool kernel_stacks, no_inlines;
	int64_t overhead_nanos; /* replaces the calibrated cost of a span, unless it is negative */
};

static inline bool wants_allocation_stacks(const struct session_options *options)
{
	return options->alloc && options->stack_hertz > 0;
}

#endif
