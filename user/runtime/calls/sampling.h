/* SPDX-License-Identifier: MIT */
/* Chooses which calls go untimed under --timing sampled. */
#ifndef SPANBPF_RUNTIME_CALLS_SAMPLING_H
#define SPANBPF_RUNTIME_CALLS_SAMPLING_H

#include "runtime/state/thread.h"

/* `frame` is being left. Its call was timed, and has been counted. */
void spanbpf_sample(struct thread *thread, struct spanbpf_frame *frame, struct arena_node *node,
		    uint64_t cycles);
void spanbpf_restart_sampling(struct thread *thread, uint64_t now);
/* The thread is active, and has just found that the switch word has changed. */
void spanbpf_note_ring(struct thread *thread, uint64_t now);

#endif
