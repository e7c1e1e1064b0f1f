/* SPDX-License-Identifier: MIT */
/* What an engine wants of the runtimes of its tracees. The engine owns all that this points to. */
#ifndef SPANBPF_COLLECT_RUNTIMES_COMMON_RUNTIME_PLAN_H
#define SPANBPF_COLLECT_RUNTIMES_COMMON_RUNTIME_PLAN_H

#include "collect/counters/ledger.h"
#include "collect/kernel/probe_links.h"

struct runtime_plan {
	struct probe_programs programs;
	/* Where the deltas of the arenas go. */
	struct accumulator *accumulator;
	struct ledger *ledger;
};

#endif
