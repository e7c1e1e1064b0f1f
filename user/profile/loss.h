/* SPDX-License-Identifier: MIT */
/*
 * The reasons for which the profiler can lose data: each one's name in JSON, and its explanation.
 */
#ifndef SPANBPF_PROFILE_LOSS_H
#define SPANBPF_PROFILE_LOSS_H

#include <stdbool.h>

enum loss_cause {
	LOSS_PATHS,
	LOSS_DEPTH,
	LOSS_THREADS,
	LOSS_NAMES,
	LOSS_LONG_NAMES,
	LOSS_HISTOGRAM,
	LOSS_UNBALANCED,
	LOSS_INTERRUPTED,
	LOSS_KERNEL_MAP_FULL,
	LOSS_KERNEL_NO_STORAGE,
	LOSS_KERNEL_MISMATCH,
	LOSS_CORRUPT_ARENA,
	LOSS_LATE_ATTACH,
	LOSS_MISSED_PROCESSES,
	LOSS_MIXED_THREADS,
	LOSS_KERNEL_EVENTS,
	LOSS_LABELS,
	LOSS_SLOW_CALLS,
	LOSS_SLOW_STEPS,
	LOSS_BLOCKS,
	LOSS_TAIL_CALLS,
	LOSS_DEEP_STACKS,
	LOSS_FIBERS,
	LOSS_STALLED_LOADER,
	LOSS_TOKENS,
	LOSS_UNREADABLE,
	LOSS_UNOPENED,
	LOSS_BUDGET,
	LOSS_HIDDEN_ALLOCATIONS,
	LOSS_GENERATED_CALLERS,
	LOSS_CAUSES
};

const char *loss_name(enum loss_cause cause);

struct loss_meaning {
	char text[256];
};

/*
 * A phrase to print after the count. An unknown name, as from a later release, gets a general one.
 */
struct loss_meaning loss_meaning(const char *name, bool is_one);

#endif
