/* SPDX-License-Identifier: MIT */
/* The BPF programs that count the calls of each path for the ledger, and their per-CPU maps. */
#ifndef SPANBPF_COLLECT_KERNEL_LEDGER_PROGRAMS_H
#define SPANBPF_COLLECT_KERNEL_LEDGER_PROGRAMS_H

#include "collect/counters/ledger.h"
#include "collect/kernel/probe_links.h"

#include <sys/types.h>

struct ledger_programs;

struct ledger_reading {
	const struct kernel_count *counts; /* summed over CPUs; good until the next read */
	size_t count;
	uint64_t all_calls;
	uint64_t losses[KERNEL_LOSS_KINDS]; /* cumulative */
};

struct ledger_programs *ledger_programs_new(bool every_event, struct error *error);
void ledger_programs_free(struct ledger_programs *ledger);
struct probe_programs ledger_programs_for_probes(const struct ledger_programs *ledger);
int ledger_programs_read(struct ledger_programs *ledger, struct ledger_reading *reading,
			 struct error *error);

#endif
