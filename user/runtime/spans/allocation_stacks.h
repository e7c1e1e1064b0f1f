/* SPDX-License-Identifier: MIT */
/* For --alloc with --stacks: each distinct stack of a sampled allocation is a node below its
 * span's. */
#ifndef SPANBPF_RUNTIME_SPANS_ALLOCATION_STACKS_H
#define SPANBPF_RUNTIME_SPANS_ALLOCATION_STACKS_H

#include "runtime/state/process.h"
#include "runtime/state/thread.h"

ALWAYS_INLINE bool keeps_allocation_stacks(const struct terms *terms)
{
	return (terms->flags_of_any & LEASE_KEEPS_ALLOCATION_STACKS) &&
	       spanbpf_runtime.alloc_services;
}

/* A thread that has passed no site has no state yet. Returns it if it is wanted and is now active.
 */
struct thread *spanbpf_start_unmarked_thread(void);
/*
 * Notes a sample that stands for that many allocations and bytes. Returns the node that the block
 * belongs to, which is the span's own if the stack cannot be kept, or NULL if the thread has become
 * idle.
 */
struct arena_node *spanbpf_sample_allocation(struct thread *thread, uint64_t allocations,
					     uint64_t bytes);

#endif
