/* SPDX-License-Identifier: MIT */
/* The USDT probes, through which the runtime tells the kernel of calls, and their semaphores. */
#ifndef SPANBPF_RUNTIME_STATE_PROBES_H
#define SPANBPF_RUNTIME_STATE_PROBES_H

#include "runtime/state/compiler.h"

#include <spanbpf/probes.h>
#include <spanbpf/trail.h>

#pragma GCC visibility push(hidden)
/* Four 16-bit counters. The kernel raises one while its probe is attached. */
extern volatile uint64_t spanbpf_semaphores;
#pragma GCC visibility pop

ALWAYS_INLINE bool probe_is_on(enum probe probe)
{
	return (spanbpf_semaphores >> (16 * probe) & 0xffff) != 0;
}

void spanbpf_probe_count(uint64_t key, uint64_t calls);
void spanbpf_probe_enter(const char *name, uint64_t hash, uint64_t parent_key, uint64_t depth);
void spanbpf_probe_leave(const char *name, uint64_t key, uint64_t depth, uint64_t counted,
			 uint64_t recorded_cycles);
void spanbpf_probe_slow(const struct slow_report *report, const struct trail_call *inside,
			uint64_t count);

#endif
