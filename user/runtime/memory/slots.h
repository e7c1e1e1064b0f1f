/* SPDX-License-Identifier: MIT */
/* Takes slots of the process's pool for arenas, and gives them up. Nothing here waits. */
#ifndef SPANBPF_RUNTIME_MEMORY_SLOTS_H
#define SPANBPF_RUNTIME_MEMORY_SLOTS_H

#include "runtime/state/thread.h"

/*
 * Takes a slot of that tier or a higher one, for the audience of the thread's terms, and makes an
 * empty arena in it. The thread is not changed.
 */
bool spanbpf_slot_take(const struct thread *thread, uint32_t tier, uint64_t now,
		       struct thread_arena *arena);
/* Gives the slot up for good. Its loaders free it, once they have read it. */
void spanbpf_slot_leave(struct thread_arena *arena);
/* Gives it up until the next thread on the same stack asks for it. */
void spanbpf_slot_park(struct thread_arena *arena, uint64_t now);
/* Returns false if a loader has taken the parked slot meanwhile. */
bool spanbpf_slot_unpark(struct thread_arena *arena);
/* Tells those leases of a call on a thread that has no arena. */
void spanbpf_count_untimed_call(uint32_t leases);

#endif
