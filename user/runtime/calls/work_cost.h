/* SPDX-License-Identifier: MIT */
/*
 * Calibration knows only the cost of a plain span, so other work must be added to the enclosing
 * span's overhead. Two clock reads would double the cost of short work. It is therefore timed on
 * one turn in many, and each turn is charged the running estimate.
 */
#ifndef SPANBPF_RUNTIME_CALLS_WORK_COST_H
#define SPANBPF_RUNTIME_CALLS_WORK_COST_H

#include "runtime/state/process.h"
#include "runtime/state/thread.h"

#define WORK_COST_TURNS 64

/* Returns 0 unless this turn is timed. The first read gives the cost of a read itself. */
ALWAYS_INLINE uint64_t work_cost_begin(struct work_cost *cost)
{
	uint64_t first, second;

	if (likely(cost->turns++ % WORK_COST_TURNS))
		return 0;
	first = stopwatch();
	second = stopwatch();
	return 2 * second - first;
}

/*
 * A clock read does not wait for earlier arithmetic. That is as it should be if a span's own read
 * follows the work, and hides it likewise. For other work, call this before work_cost_end.
 */
ALWAYS_INLINE void work_cost_wait(uint64_t since)
{
	if (unlikely(since))
#if defined(__x86_64__)
		__asm__ __volatile__("lfence" : : : "memory");
#else
		__asm__ __volatile__("isb" : : : "memory");
#endif
}

/* The estimate rises only slowly, so a turn that was interrupted hardly moves it. */
ALWAYS_INLINE void work_cost_end(struct work_cost *cost, uint64_t since,
				 struct arena_node *enclosing)
{
	if (unlikely(since)) {
		uint64_t now = stopwatch(), cycles = now > since ? now - since : 0;

		cost->cycles = (uint32_t)lower((cycles + 3ULL * cost->cycles) / 4,
					       cost->cycles + cost->cycles / 4 + 16);
	}
	ADD(enclosing->overhead_cycles, cost->cycles);
}

#endif
