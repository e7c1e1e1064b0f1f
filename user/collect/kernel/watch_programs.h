/* SPDX-License-Identifier: MIT */
/* Loads and attaches the BPF programs that see the whole machine's events. */
#ifndef SPANBPF_COLLECT_KERNEL_WATCH_PROGRAMS_H
#define SPANBPF_COLLECT_KERNEL_WATCH_PROGRAMS_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum watch {
	WATCH_SCHED = 1,
	WATCH_SYSCALLS = 2,
	WATCH_FAULTS = 4,
	WATCH_COUNTERS = 8,
	WATCH_SLOW = 16,
	WATCH_FUNCTIONS = 32,
	WATCH_STACKS = 64,
};

struct watch_programs {
	uint64_t sample_nanos; /* set before the start, for WATCH_STACKS */
	bool has_multi_links;
	struct watch_bpf *skeleton;
	void **links; /* struct bpf_link */
	size_t link_count, link_capacity;
	unsigned int watches; /* those that this kernel has */
	unsigned int metrics; /* the columns that they can fill */
};

/* What this kernel lacks is left out, with a warning. Call the release even on failure. */
int watch_programs_start(struct watch_programs *programs, unsigned int watches,
			 struct warnings *warnings, struct error *error);
void watch_programs_release(struct watch_programs *programs);

#endif
