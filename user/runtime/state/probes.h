/* SPDX-License-Identifier: MIT */
/* The USDT probes, through which the runtime tells the kernel of calls, and their semaphores. */
#ifndef SPANBPF_RUNTIME_STATE_PROBES_H
#define SPANBPF_RUNTIME_STATE_PROBES_H

#include "runtime/state/compiler.h"

#include <spanbpf/leases.h>
#include <spanbpf/probes.h>
#include <spanbpf/slots.h>
#include <spanbpf/trail.h>

#pragma GCC visibility push(hidden)
/* The word that idle threads test. spanbpf/leases.h says what its bytes mean. */
extern volatile uint64_t spanbpf_semaphores;
/* Zeros, or the head of the children's pool. */
extern struct pool_head spanbpf_bell_page;
#pragma GCC visibility pop

#define WORD_BYTE(index) (0xffULL << 8 * (index))
/* The byte in which the kernel counts the tracers that have attached to a USDT probe. */
#define WORD_SEMAPHORE(probe) WORD_BYTE(2 * (probe))
#define WORD_EVENTS \
	(WORD_SEMAPHORE(PROBE_ENTER) | WORD_SEMAPHORE(PROBE_LEAVE) | WORD_BYTE(WORD_BYTE_EVENTS))
#define WORD_SLOW (WORD_SEMAPHORE(PROBE_SLOW) | WORD_BYTE(WORD_BYTE_SLOW))

void spanbpf_probe_count(uint64_t key, uint64_t calls);
void spanbpf_probe_enter(const char *name, uint64_t hash, uint64_t parent_key, uint64_t depth);
void spanbpf_probe_leave(const char *name, uint64_t key, uint64_t depth, uint64_t counted,
			 uint64_t recorded_cycles);
void spanbpf_probe_slow(const struct slow_report *report, const struct trail_call *inside,
			uint64_t count);

#endif
