/* SPDX-License-Identifier: MIT */
/* Chooses which calls go untimed under --timing sampled. */
#ifndef SPANBPF_RUNTIME_CALLS_SAMPLING_H
#define SPANBPF_RUNTIME_CALLS_SAMPLING_H

#include "runtime/calls/terms.h"
#include "runtime/state/thread.h"

/* `frame` is being left. Its call was timed, and has been counted. */
void spanbpf_sample(struct thread *thread, struct spanbpf_frame *frame, struct arena_node *node,
		    uint64_t cycles);
void spanbpf_restart_sampling(struct thread *thread, uint64_t now);
/* `leaving` is the node of a call of `cycles` that the thread is closing, or NULL. */
void spanbpf_note_ring(struct thread *thread, struct arena_node *leaving, uint64_t cycles);

/*
 * Brings the thread's terms up to date. If that takes in a ring of the doorbell, the sampler hears
 * of it afterwards, because the thread may lose its CPU while it reads them.
 */
ALWAYS_INLINE void refresh_and_note_ring(struct thread *thread, uint64_t now,
					 struct arena_node *leaving, uint64_t cycles)
{
	uint64_t word = thread->terms.word;

	if (refresh_terms(thread, now) && thread->active && thread->terms.word != word)
		spanbpf_note_ring(thread, leaving, cycles);
}

#endif
