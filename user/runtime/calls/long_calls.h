/* SPDX-License-Identifier: MIT */
/* Records the calls that are unusually long. */
#ifndef SPANBPF_RUNTIME_CALLS_LONG_CALLS_H
#define SPANBPF_RUNTIME_CALLS_LONG_CALLS_H

#include "runtime/state/thread.h"

/* `frame` is being left, and its call has not been counted yet. */
void spanbpf_note_call(struct thread *thread, const struct spanbpf_frame *frame,
		       struct arena_node *node, uint64_t stretch_cycles, uint64_t cycles);
/*
 * A stretch is a whole call, or the part of one that a fiber ran between a resume and a suspend.
 * Returns the duration above which the node's next stretch must come here too.
 */
uint64_t spanbpf_note_stretch(struct thread *thread, const struct spanbpf_frame *frame,
			      const struct arena_node *node, uint64_t cycles);

#endif
