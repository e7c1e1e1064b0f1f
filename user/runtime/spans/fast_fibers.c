/* SPDX-License-Identifier: MIT */
#include "runtime/spans/fast_fibers.h"

#include "runtime/calls/work_cost.h"
#include "runtime/memory/stack.h"
#include "runtime/spans/fast_path.h"
#include "runtime/spans/fibers.h"

enum switching {
	SWITCH_SLOWLY,
	SWITCH_IDLE,
	SWITCH_TIMED /* only spanbpf:count is attached, and no call is logged */
};

/* `frame` is the first free one. */
ALWAYS_INLINE enum switching way_to_switch(struct spanbpf_frame *frame)
{
	if (gate_is_open(frame))
		return SWITCH_IDLE;
	return frame[-1].node && fastest_path_runs(frame) &&
			       !thread_of(frame)->terms.long_call_cycles
		       ? SWITCH_TIMED
		       : SWITCH_SLOWLY;
}

ALWAYS_INLINE uint64_t close_unfinished(struct spanbpf_frame *frame, uint64_t now)
{
	struct arena_node *node = frame->node;
	uint64_t cycles;

	frame->node = NULL;
	SIGNAL_FENCE();
	cycles = node_close(node, now);
	if (node->kind == NAME_LABEL)
		return 0;
	return (cycles <= ARENA_CALL_CYCLES_MAX ? cycles : 0) + node_take_earlier(node);
}

/* Returns false, with the spans as they were, unless each has been suspended before and has room.
 */
ALWAYS_INLINE bool put_away_fast(top_pointer top, struct fiber *fiber, size_t room, bool is_timed)
{
	struct spanbpf_frame *end = *top;
	struct thread *thread = thread_of(end);
	struct spanbpf_frame *first = &thread->frames[fiber->depth];
	uint64_t since = is_timed ? work_cost_begin(&thread->suspend_cost) : 0, now = 0;
	char *next;

	for (const struct spanbpf_frame *frame = first; is_timed && frame < end; frame++) {
		const struct arena_node *node = frame->node;

		if (!node || !node_is_open(node) || (!node->suspends && node->kind != NAME_LABEL))
			return false;
	}
	if (first > end || save_frames(thread, fiber, room, first, end) != end)
		return false;
	if (is_timed)
		now = span_now(SPAN_CLOCK_COUNTER);
	if (is_timed && now >= thread->terms.valid_until)
		return false;
	next = fiber->records + fiber->used_bytes;
	for (struct spanbpf_frame *frame = end; is_timed && frame-- > first;) {
		next -= sizeof(struct record) + copied_bytes(thread, frame->site);
		((struct record *)next)->cycles |= close_unfinished(frame, now);
	}
	SIGNAL_FENCE();
	*top = first;
	fiber->suspended_cycles = now;
	if (is_timed)
		work_cost_end(&thread->suspend_cost, since, first[-1].node);
	return true;
}

/* Returns NULL unless the path is known, and no call of it is open. */
ALWAYS_INLINE struct arena_node *known_child(struct thread *thread, struct arena_node *parent,
					     const struct spanbpf_site *site)
{
	uint64_t hash =
		site_function(site) ? function_hash(site_function(site)) : LOAD(site->name_hash);
	struct arena_node *node = parent->last_child;

	if (node->name_hash != hash)
		node = &thread->arena.nodes[*node_child_link(thread, parent, hash)];
	return node == thread->arena.nodes || node_is_open(node) || node_is_open_untimed(node)
		       ? NULL
		       : node;
}

/* Returns how many bytes of the records it has brought back. */
ALWAYS_INLINE size_t bring_back_fast(top_pointer top, const struct fiber *fiber, bool is_timed)
{
	struct spanbpf_frame *frame = *top;
	struct thread *thread = thread_of(frame);
	struct arena_node *outer = frame[-1].node;
	uint64_t since = is_timed ? work_cost_begin(&thread->resume_cost) : 0;
	uint64_t now = is_timed ? span_now(SPAN_CLOCK_COUNTER) : 0;
	size_t done = 0;

	for (; done < fiber->used_bytes && frame + 1 < &thread->frames[thread->ready_frames];
	     frame++) {
		const struct record *record = (const struct record *)(fiber->records + done);
		const struct spanbpf_site *copy = (const struct spanbpf_site *)(record + 1);
		struct spanbpf_site *site = record->site;
		struct arena_node *node =
			is_timed ? known_child(thread, frame[-1].node, site ? site : copy) : NULL;

		if (is_timed && !node)
			break;
		if (!site) {
			site = (struct spanbpf_site *)first_free_text(thread, frame);
			if (copy->line >
			    (size_t)(thread->text + sizeof(thread->text) - (char *)site))
				break;
			memcpy(site, copy, copy->line);
			site->name = (char *)(site + 1);
		}
		fast_path_push(top, frame, site, record->mark);
		done += record_bytes(record);
		if (!is_timed)
			continue;
		node_open(node, now, now);
		if (fiber->suspended_cycles >= thread->terms.attach_cycles &&
		    thread->terms.attach_cycles)
			carry_over(node, record);
		SIGNAL_FENCE();
		frame->node = node;
	}
	if (is_timed)
		work_cost_end(&thread->resume_cost, since, outer);
	return done;
}

bool spanbpf_try_resume(struct spanbpf_fiber *storage, uintptr_t bytes)
{
	struct fiber *fiber = (struct fiber *)storage;
	top_pointer top = fast_top_pointer();
	enum switching way = can_reach(top) ? way_to_switch(*top) : SWITCH_SLOWLY;
	struct thread *thread;
	size_t done;

	if (!way || !fiber || bytes < sizeof(*fiber) || fiber->depth ||
	    fiber->used_bytes > bytes - sizeof(*fiber))
		return false;
	thread = thread_of(*top);
	if (way == SWITCH_IDLE && *top > &thread->frames[2] &&
	    frames_have_dead(&thread->frames[1], (size_t)(*top - &thread->frames[1])))
		return false;
	if (!begin_switch(thread, way == SWITCH_TIMED))
		return false;
	enter_fiber(thread, fiber, *top);
	done = way == SWITCH_IDLE ? bring_back_fast(top, fiber, false)
				  : bring_back_fast(top, fiber, true);
	if (unlikely(done < fiber->used_bytes))
		spanbpf_bring_back(thread, fiber, done, way == SWITCH_IDLE ? 0 : stopwatch());
	fiber->used_bytes = 0;
	set_busy(thread, 0);
	return true;
}

bool spanbpf_try_suspend(struct spanbpf_fiber *storage, uintptr_t bytes)
{
	struct fiber *fiber = (struct fiber *)storage;
	top_pointer top = fast_top_pointer();
	enum switching way = can_reach(top) ? way_to_switch(*top) : SWITCH_SLOWLY;
	struct thread *thread;
	bool is_done;

	if (!way || !fiber || bytes < sizeof(*fiber) || fiber->depth - 1 > PATH_DEPTH_MAX)
		return false;
	thread = thread_of(*top);
	if (!begin_switch(thread, way == SWITCH_TIMED))
		return false;
	is_done = way == SWITCH_IDLE ? put_away_fast(top, fiber, bytes - sizeof(*fiber), false)
				     : put_away_fast(top, fiber, bytes - sizeof(*fiber), true);
	if (is_done)
		leave_fiber(thread, fiber);
	set_busy(thread, 0);
	return is_done;
}
