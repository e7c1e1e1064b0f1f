/* SPDX-License-Identifier: MIT */
/*
 * The ledger checks the runtime's counts against the kernel's. For each path it holds the calls
 * that the runtime has counted since the attach, and the calls that BPF has counted. The kernel's
 * figure becomes the path's kernelCount, and a difference that cannot be explained becomes the loss
 * kernelMismatch.
 */
#ifndef SPANBPF_COLLECT_COUNTERS_LEDGER_H
#define SPANBPF_COLLECT_COUNTERS_LEDGER_H

#include "collect/counters/accumulator.h"

struct ledger;

/* The runtime's side of one path, which the reader of an arena adds to. The counts may wrap. */
struct runtime_calls {
	uint64_t counted;  /* by the runtime's histograms, since the attach */
	uint64_t reported; /* to BPF, through the probe spanbpf:count */
	uint64_t earlier;  /* ended before the attach, but had not been reported by then */
	uint64_t dropped;  /* counted, but left out of the profile, and so out of kernelCount too */
};

/* One entry of BPF's map, summed over the CPUs. */
struct kernel_count {
	uint64_t key, calls;
};

/* With `every_event`, BPF sees each call as it ends. Otherwise the runtime reports in batches. */
struct ledger *ledger_new(bool every_event, struct error *error);
void ledger_free(struct ledger *ledger);

/*
 * Returns the number of the entry for a path key, or 0 on failure. A new entry is tied to `path`,
 * which may be 0 for calls that no path shows.
 */
uint32_t ledger_add_entry(struct ledger *ledger, uint64_t key, uint32_t path, struct error *error);
/* Returns false if the key has no entry. */
bool ledger_find_path(const struct ledger *ledger, uint64_t key, uint32_t *path);
void ledger_add_calls(struct ledger *ledger, uint32_t entry, struct runtime_calls calls);

void ledger_begin_snapshot(struct ledger *ledger);
/* Adds calls that a thread has reported, but that may not have reached the map yet. */
void ledger_add_calls_in_traps(struct ledger *ledger, uint64_t calls);
/*
 * Adds calls that may never reach the map, and are no mismatch: BPF could not count them, or their
 * thread died in the trap.
 */
void ledger_add_lost_calls(struct ledger *ledger, uint64_t calls);
/*
 * Takes the map's total from just before the first baseline, and its entries from just after. Calls
 * that it added in between are not held against it.
 */
void ledger_set_kernel_base(struct ledger *ledger, uint64_t calls_before,
			    const struct kernel_count *after, size_t count);
/*
 * Ends a snapshot. `counts` were read before the arenas. So they can be no more than the runtime
 * has counted now, and no less than it had reported at the previous snapshot.
 */
int ledger_reconcile(struct ledger *ledger, const struct kernel_count *counts, size_t count,
		     struct accumulator *accumulator, struct error *error);
/* Whether the kernel had every call that the runtime had counted, at the last snapshot. */
bool ledger_is_level(const struct ledger *ledger);

#endif
