/* SPDX-License-Identifier: MIT */
/* Ends calls: counts them, tells the kernel, and pops their frames. */
#ifndef SPANBPF_RUNTIME_CALLS_ENDING_H
#define SPANBPF_RUNTIME_CALLS_ENDING_H

#include "runtime/state/compiler.h"
#include "runtime/state/thread.h"

/* Counts a call whose node has been closed, and tells the kernel. */
void spanbpf_end_call(struct thread *thread, struct spanbpf_frame *frame, struct arena_node *node,
		      uint64_t cycles);
/* Ends `outermost` and every span inside it. */
void spanbpf_pop_through(struct thread *thread, struct spanbpf_frame *outermost, uint64_t now);
/* Does the same for spans whose own leave never came, or will come too late. */
void spanbpf_pop_unbalanced(struct thread *thread, struct spanbpf_frame *outermost, uint64_t now);
/* Pops the top frame, whose call is not over. Returns how long that has run in all. */
uint64_t spanbpf_pop_unfinished(struct thread *thread, uint64_t now);
void spanbpf_close_if_left_open(struct thread *thread, struct arena_node *node);
/*
 * A signal handler can wake a thread whose idle leave has already tested its gate. That leave then
 * pops a frame that has got a node. This ends the call of such a frame.
 */
void spanbpf_end_if_popped(struct thread *thread, uint64_t now);
/*
 * Finishes a leave for which the fast path has closed the node, but found more to do. The node is
 * NULL if a signal handler had just changed the thread's nodes.
 */
void spanbpf_finish_leave(struct spanbpf_frame *frame, struct arena_node *node, uint64_t cycles);

ALWAYS_INLINE void charge_overhead(struct spanbpf_frame *enclosing, uint64_t since, uint64_t now)
{
	struct arena_node *node = enclosing->node;

	if (node && now > since)
		ADD(node->overhead_cycles, now - since);
}

#endif
