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

static void put_away(struct thread *thread, struct fiber *fiber, size_t room, uint64_t now)
{
	struct spanbpf_frame *first = &thread->frames[fiber->depth];
	struct spanbpf_frame *end = save_frames(thread, fiber, room, first, thread_top);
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

void spanbpf_bring_back(struct thread *thread, const struct fiber *fiber, size_t done, uint64_t now)
{
	/* Time from an earlier attach is in no window of this one. */
	bool is_current =
		thread->active && fiber->suspended_cycles >= spanbpf_attach_moment(thread, now);

	for (const char *next = fiber->records + done; next < fiber->records + fiber->used_bytes;) {
		const struct record *record = (const struct record *)next;
		const struct spanbpf_site *copy = (const struct spanbpf_site *)(record + 1);
		struct dynamic_name name = { NULL, record->site ? NULL : (const char *)(copy + 1) };
		struct spanbpf_frame *frame =
			spanbpf_push_frame(thread, record->site, record->mark, name, now);

		next += record_bytes(record);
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
	enter_fiber(thread, fiber, thread_top);
	if (fiber->used_bytes <= bytes - sizeof(*fiber))
		spanbpf_bring_back(thread, fiber, 0, now);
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
	leave_fiber(thread, fiber);
	end_work(thread);
}
