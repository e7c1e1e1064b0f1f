/* SPDX-License-Identifier: MIT */
/*
 * The usual switch of fibers: the thread is idle, and no open span has a dynamic name to copy. This
 * code calls nothing, so it saves no registers.
 */
#ifndef SPANBPF_RUNTIME_SPANS_IDLE_FIBERS_H
#define SPANBPF_RUNTIME_SPANS_IDLE_FIBERS_H

#include "runtime/spans/fast_path.h"
#include "runtime/spans/fiber_records.h"

ALWAYS_INLINE bool resume_while_idle(top_pointer top, struct fiber *fiber, size_t room)
{
	struct spanbpf_frame *frame = *top;
	struct thread *thread = thread_of(frame);
	const struct record *first = (const struct record *)fiber->records, *end;

	if (unlikely(fiber->depth) || unlikely(fiber->used_bytes > room) ||
	    unlikely(frames_have_dead(&thread->frames[1], (size_t)(frame - &thread->frames[1]))))
		return false;
	end = first + fiber->used_bytes / sizeof(*first);
	if (unlikely(end - first >= &thread->frames[thread->ready_frames] - frame))
		return false;
	for (const struct record *record = first; record < end; record++)
		if (unlikely(!record->site))
			return false;
	enter_fiber(thread, fiber, frame);
	for (const struct record *record = first; record < end; record++)
		fast_path_push(top, frame++, record->site, record->mark);
	fiber->used_bytes = 0;
	return true;
}

ALWAYS_INLINE bool suspend_while_idle(top_pointer top, struct fiber *fiber, size_t room)
{
	struct spanbpf_frame *end = *top, *first;
	struct thread *thread = thread_of(end);
	struct record *record = (struct record *)fiber->records;
	size_t count = (size_t)(end - thread->frames) - fiber->depth;

	if (unlikely(!fiber->depth) || unlikely(count > room / sizeof(*record)))
		return false;
	first = end - count;
	for (const struct spanbpf_frame *frame = first; frame < end; frame++) {
		if (unlikely(thread_owns(thread, frame->site)))
			return false;
		*record++ = (struct record){ frame->site, frame->mark, 0, 0 };
	}
	fiber->used_bytes = count * sizeof(*record);
	fiber->suspended_cycles = 0;
	*top = first;
	leave_fiber(thread, fiber);
	return true;
}

/* Returns false if it has not switched. */
ALWAYS_INLINE bool try_switch_while_idle(struct spanbpf_fiber *storage, uintptr_t bytes,
					 bool resumes)
{
	struct fiber *fiber = (struct fiber *)storage;
	top_pointer top = fast_top_pointer();
	struct thread *thread;
	bool is_done;

	if (unlikely(!can_reach(top)) || unlikely(!gate_is_open(*top)) || unlikely(!fiber) ||
	    unlikely(bytes < sizeof(*fiber)))
		return false;
	thread = thread_of(*top);
	if (unlikely(!begin_switch(thread, false)))
		return false;
	is_done = resumes ? resume_while_idle(top, fiber, bytes - sizeof(*fiber))
			  : suspend_while_idle(top, fiber, bytes - sizeof(*fiber));
	set_busy(thread, 0);
	return is_done;
}

#endif
