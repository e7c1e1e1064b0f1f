/* SPDX-License-Identifier: MIT */
/*
 * SPANBPF_SUSPEND moves a fiber's frames off the thread's stack, with the time that each call has
 * run. SPANBPF_RESUME pushes them again, on any thread and under any span.
 */
#include "runtime/spans/fibers.h"

#include "runtime/calls/activation.h"
#include "runtime/calls/ending.h"
#include "runtime/memory/stack.h"
#include "runtime/spans/slow_path.h"
#include "runtime/spans/thread_pool.h"
#include "runtime/state/compiler.h"
#include "runtime/state/node.h"
#include "runtime/state/process.h"
#include "runtime/state/thread.h"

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

static size_t copied_bytes(const struct thread *thread, const struct spanbpf_site *site)
{
	return thread_owns(thread, site) ? site->line : 0;
}

/* Returns the first frame that has no room. */
static struct spanbpf_frame *save_frames(struct thread *thread, struct fiber *fiber, size_t room,
					 struct spanbpf_frame *frame)
{
	for (fiber->used_bytes = 0; frame < thread_top; frame++) {
		struct record *record = (struct record *)(fiber->records + fiber->used_bytes);
		size_t copied = copied_bytes(thread, frame->site);

		if (sizeof(*record) + copied > room - fiber->used_bytes)
			break;
		*record = (struct record){ copied ? NULL : frame->site, frame->mark, 0, 0 };
		if (frame->node && node_own_id(frame->node, &record->id))
			record->cycles = RECORD_HAS_ID;
		if (copied)
			memcpy(record + 1, frame->site, copied);
		fiber->used_bytes += sizeof(*record) + copied;
	}
	return frame;
}

static void put_away(struct thread *thread, struct fiber *fiber, size_t room, uint64_t now)
{
	struct spanbpf_frame *first = &thread->frames[fiber->depth];
	struct spanbpf_frame *end = save_frames(thread, fiber, room, first);
	char *next = fiber->records + fiber->used_bytes;

	if (thread->active && thread_top > end)
		ADD(thread->shard->fiber_losses, (uint64_t)(thread_top - end));
	while (thread_top > end)
		spanbpf_pop_unfinished(thread, now);
	while (thread->active && thread_top > first) {
		next -= sizeof(struct record) + copied_bytes(thread, thread_top[-1].site);
		((struct record *)next)->cycles |= spanbpf_pop_unfinished(thread, now);
	}
	if (thread_top > first)
		thread_top = first;
	fiber->suspended_cycles = now;
}

/* A threshold of 0 keeps the leave off the fast path, which would miss the earlier time. */
static void carry_over(struct arena_node *node, const struct record *record)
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

static void bring_back(struct thread *thread, const struct fiber *fiber, uint64_t now)
{
	/* Time from an earlier attach is in no window of this one. */
	bool is_current =
		thread->active && fiber->suspended_cycles >= spanbpf_attach_moment(thread, now);

	for (const char *next = fiber->records; next < fiber->records + fiber->used_bytes;) {
		const struct record *record = (const struct record *)next;
		const struct spanbpf_site *copy = (const struct spanbpf_site *)(record + 1);
		struct dynamic_name name = { NULL, record->site ? NULL : (const char *)(copy + 1) };
		struct spanbpf_frame *frame =
			spanbpf_push_frame(thread, record->site, record->mark, name, now);

		next += sizeof(*record) + (record->site ? 0 : copy->line);
		if (frame && !record->site && thread_owns(thread, frame->site))
			frame->site->flags = copy->flags;
		if (!frame || !thread->active)
			continue;
		spanbpf_open_frame(thread, frame, now, false);
		if (!frame->node)
			continue;
		now = ((struct arena_node *)frame->node)->start_cycles;
		if (is_current)
			carry_over(frame->node, record);
	}
}

/* Returns the calling thread after begin_work, or NULL if nothing can be done. */
static struct thread *begin(uintptr_t bytes, uintptr_t mark)
{
	struct thread *thread = current_thread();

	if (bytes < sizeof(struct fiber))
		return NULL;
	if (!thread)
		thread = spanbpf_thread_acquire();
	return thread && begin_work(thread, mark) ? thread : NULL;
}

void spanbpf_resume_fiber(struct spanbpf_fiber *storage, uintptr_t bytes)
{
	struct fiber *fiber = (struct fiber *)storage;
	struct thread *thread =
		fiber && !fiber->depth ? begin(bytes, (uintptr_t)__builtin_frame_address(0)) : NULL;
	uint64_t now;

	if (!thread)
		return;
	now = spanbpf_follow_switch(thread);
	/* Drops now the frames that longjmp left, since doing it later would move this fiber's. */
	if (!thread->active && thread_top > &thread->frames[2])
		spanbpf_stack_compact(thread);
	fiber->outer_depth = thread->fiber_depth;
	fiber->depth = thread->fiber_depth = (uint32_t)(thread_top - thread->frames);
	if (fiber->used_bytes <= bytes - sizeof(*fiber))
		bring_back(thread, fiber, now);
	fiber->used_bytes = 0;
	end_work(thread);
}

void spanbpf_suspend_fiber(struct spanbpf_fiber *storage, uintptr_t bytes)
{
	struct fiber *fiber = (struct fiber *)storage;
	struct thread *thread = fiber && fiber->depth - 1 <= PATH_DEPTH_MAX
					? begin(bytes, (uintptr_t)__builtin_frame_address(0))
					: NULL;
	uint64_t now;

	if (!thread)
		return;
	now = spanbpf_follow_switch(thread);
	put_away(thread, fiber, bytes - sizeof(*fiber), now);
	if (thread->active)
		charge_overhead(thread_top - 1, now, stopwatch());
	thread->fiber_depth = fiber->outer_depth <= PATH_DEPTH_MAX + 1 ? fiber->outer_depth : 0;
	thread->unpushed = 0;
	fiber->depth = 0;
	end_work(thread);
}
