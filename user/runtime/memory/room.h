/* SPDX-License-Identifier: MIT */
/* Hands out an arena's nodes, rows and names, and says when its thread needs another arena. */
#ifndef SPANBPF_RUNTIME_MEMORY_ROOM_H
#define SPANBPF_RUNTIME_MEMORY_ROOM_H

#include "runtime/state/thread.h"

/*
 * These return the index or offset of zeroed memory, or 0 if there is no room. Some room is kept
 * for [other]. An arena that is running short is marked as full.
 */
uint32_t spanbpf_take_node(struct thread *thread, bool from_reserve);
uint32_t spanbpf_take_row(struct thread *thread);
uint32_t spanbpf_take_name_bytes(struct thread *thread, uint32_t bytes, bool from_reserve);

/* These move the nodes of the thread's arena into and out of the process's limit on paths. */
void spanbpf_charge_nodes(struct thread *thread);
void spanbpf_refund_nodes(struct thread *thread);

/* The tier for a thread's first arena, given its open spans. */
uint32_t spanbpf_first_tier(const struct thread *thread);
/* The tier to move to from a full arena, or SLOT_TIERS if a move would gain nothing yet. */
uint32_t spanbpf_next_tier(const struct thread *thread, uint64_t now);
/*
 * Whether something that began at that time, and takes `cost_millis` to make again, is old enough
 * for much of it to have gone out of use.
 */
bool spanbpf_is_old(const struct thread *thread, uint64_t since_cycles, uint64_t cost_millis,
		    uint64_t now);

#endif
