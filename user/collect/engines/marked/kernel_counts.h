/* SPDX-License-Identifier: MIT */
/* Reads BPF's counts around each snapshot of the arenas, and gives them to the ledger. */
#ifndef SPANBPF_COLLECT_ENGINES_MARKED_KERNEL_COUNTS_H
#define SPANBPF_COLLECT_ENGINES_MARKED_KERNEL_COUNTS_H

#include "collect/kernel/ledger_programs.h"
#include "collect/tracee/snapshot.h"

struct kernel_counts {
	struct ledger_programs *programs; /* NULL without BPF */
	struct ledger *ledger;
	struct ledger_reading reading;
	uint64_t losses[KERNEL_LOSS_KINDS]; /* those that have been reported */
};

/* The caller makes the ledger. Call the release even on failure. */
int kernel_counts_load(struct kernel_counts *counts, bool every_event, struct error *error);
void kernel_counts_release(struct kernel_counts *counts);

/* Call this before the arenas are captured. */
int kernel_counts_prepare(struct kernel_counts *counts, const struct snapshot *snapshot,
			  struct error *error);
/* Call this after their deltas have been applied. */
int kernel_counts_apply(struct kernel_counts *counts, const struct snapshot *snapshot,
			struct accumulator *accumulator, struct error *error);

#endif
