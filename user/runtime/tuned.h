/* SPDX-License-Identifier: MIT */
/*
 * The tuned path: a span on a known path, in an active thread, with only spanbpf:count on, and
 * perhaps spanbpf:slow. Anything else is a tail call to general.c, so it needs no stack frame.
 */
#ifndef SPANBPF_RUNTIME_TUNED_H
#define SPANBPF_RUNTIME_TUNED_H

#include "node.h"

ALWAYS_INLINE bool tuned_for(enum span_clock clock)
{
	return spanbpf_semaphores - 1 < spanbpf_process.tuned_below[clock];
}

/* On either clock, and with or without spanbpf:slow, which puts each call on the thread's trail. */
ALWAYS_INLINE bool tuned_at_all(void)
{
	return (spanbpf_semaphores << 16 >> 16) - 1 <
	       spanbpf_process.tuned_below[spanbpf_runtime.clock];
}

/* Makes the child with that hash the parent's next guess; false if it has none. */
ALWAYS_INLINE bool tuned_guess_again(struct arena_node *parent, uint64_t hash)
{
	uint32_t index = parent ? *node_child_link(parent, hash) : 0;

	if (index)
		parent->last_child->successor = &spanbpf_process.nodes[index];
	return index != 0;
}

/* `frame` is the first free one. */
ALWAYS_INLINE void tuned_open(struct spanbpf_frame *frame, struct arena_node *parent,
			      struct arena_node *node, struct spanbpf_site *site, uintptr_t mark,
			      enum span_clock clock)
{
	uint64_t now;

	parent->last_child = node;
	/*
	 * The mark is stored twice. A signal handler that comes after the push must not find a
	 * stale one and take the frame for dead; one that comes before it uses the frame itself.
	 */
	frame->mark = mark;
	SIGNAL_FENCE();
	spanbpf_top = frame + 1;
	SIGNAL_FENCE();
	frame->mark = mark;
	frame->site = site;
	now = span_now(clock);
	node_open(node, now, now);
	SIGNAL_FENCE();
	frame->node = node;
}

/* `frame` is the top one, and `node` is its. */
ALWAYS_INLINE void tuned_close(struct spanbpf_frame *frame, struct arena_node *node,
			       enum span_clock clock, bool with_trail)
{
	uint64_t now, cycles;

	frame->node = NULL;
	SIGNAL_FENCE();
	now = span_now(clock);
	cycles = node_close(node, now);
	if (unlikely(cycles > node->notable_cycles || now >= thread_of(frame)->next_trap_cycles ||
		     (with_trail && thread_of(frame)->trail_count >= TRAIL_CALLS &&
		      node->name_hash != NAME_HASH_SCRATCH) ||
		     !node_count(node, cycles))) {
		spanbpf_finish_leave(frame, node, cycles);
		return;
	}
	if (with_trail)
		trail_append(thread_of(frame), node, now - cycles, cycles);
	SIGNAL_FENCE();
	spanbpf_top = frame;
}

#endif
