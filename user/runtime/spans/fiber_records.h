/* SPDX-License-Identifier: MIT */
/* What a suspended fiber keeps of its open spans. */
#ifndef SPANBPF_RUNTIME_SPANS_FIBER_RECORDS_H
#define SPANBPF_RUNTIME_SPANS_FIBER_RECORDS_H

#include "runtime/state/node.h"

/* The contents of struct spanbpf_fiber. A fiber that has not run yet is all zeros. */
struct fiber {
	uint32_t depth;	      /* of its first frame, while it runs; else 0 */
	uint32_t outer_depth; /* the same, for the fiber that resumed it */
	uint64_t suspended_cycles;
	uint64_t used_bytes;
	char records[]; /* from the outermost span */
} __attribute__((may_alias));

#define RECORD_HAS_ID (1ULL << 63)

/* One suspended span. The record of a dynamic span or a label is followed by its site and text. */
struct record {
	struct spanbpf_site *site; /* NULL if the site follows */
	uintptr_t mark;
	uint64_t cycles; /* with RECORD_HAS_ID */
	uint64_t id;
} __attribute__((may_alias));

ALWAYS_INLINE size_t copied_bytes(const struct thread *thread, const struct spanbpf_site *site)
{
	return thread_owns(thread, site) ? site->line : 0;
}

/* Returns the first frame that has no room. */
ALWAYS_INLINE struct spanbpf_frame *save_frames(struct thread *thread, struct fiber *fiber,
						size_t room, struct spanbpf_frame *frame,
						const struct spanbpf_frame *end)
{
	size_t used = 0;

	for (; frame < end; frame++) {
		struct record *record = (struct record *)(fiber->records + used);
		size_t copied = copied_bytes(thread, frame->site);

		if (sizeof(*record) + copied > room - used)
			break;
		*record = (struct record){ copied ? NULL : frame->site, frame->mark, 0, 0 };
		if (frame->node && node_own_id(frame->node, &record->id))
			record->cycles = RECORD_HAS_ID;
		if (copied)
			memcpy(record + 1, frame->site, copied);
		used += sizeof(*record) + copied;
	}
	fiber->used_bytes = used;
	return frame;
}

ALWAYS_INLINE size_t record_bytes(const struct record *record)
{
	return sizeof(*record) +
	       (record->site ? 0 : ((const struct spanbpf_site *)(record + 1))->line);
}

/* A threshold of 0 keeps the leave off the fast path, which would miss the earlier time. */
ALWAYS_INLINE void carry_over(struct arena_node *node, const struct record *record)
{
	uint64_t cycles = record->cycles & ~RECORD_HAS_ID;

	if (node->kind == NAME_LABEL)
		return;
	node_mark_suspending(node);
	if (cycles) {
		/*
		 * One cycle moves into this stretch, so that it is above 0 even on a coarse clock.
		 */
		STORE(node->start_cycles, node->start_cycles - 1);
		node->earlier_cycles = cycles - 1;
		node->threshold_cycles = 0;
	}
	if (record->cycles & RECORD_HAS_ID)
		node_set_id(node, record->id);
}

ALWAYS_INLINE void enter_fiber(struct thread *thread, struct fiber *fiber,
			       const struct spanbpf_frame *first)
{
	fiber->outer_depth = thread->fiber_depth;
	fiber->depth = thread->fiber_depth = (uint32_t)(first - thread->frames);
}

ALWAYS_INLINE void leave_fiber(struct thread *thread, struct fiber *fiber)
{
	thread->fiber_depth = fiber->outer_depth <= PATH_DEPTH_MAX + 1 ? fiber->outer_depth : 0;
	thread->unpushed = 0;
	fiber->depth = 0;
}

#endif
