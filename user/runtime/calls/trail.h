/* SPDX-License-Identifier: MIT */
/* Keeps a thread's trail: the calls that have ended inside its open spans. */
#ifndef SPANBPF_RUNTIME_CALLS_TRAIL_H
#define SPANBPF_RUNTIME_CALLS_TRAIL_H

#include "runtime/state/thread.h"

void spanbpf_trail_add(struct thread *thread, const struct arena_node *node, uint64_t cycles);
/* Returns the index of the first call on the trail that began at `start` or later. */
uint32_t spanbpf_trail_since(const struct thread *thread, uint64_t start);

#endif
