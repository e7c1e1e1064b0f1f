/* SPDX-License-Identifier: MIT */
/*
 * The slow path handles new call paths, dynamic names, labels, records, the enter probe, and spans
 * that longjmp left open. Calibration knows only the cost of the fast path, so this code times
 * itself, and adds that time to the enclosing span's overhead.
 */
#include "runtime/spans/slow_path.h"

#include "runtime/calls/activation.h"
#include "runtime/calls/ending.h"
#include "runtime/calls/fiber_switches.h"
#include "runtime/calls/journal.h"
#include "runtime/calls/terms.h"
#include "runtime/memory/slots.h"
#include "runtime/memory/stack.h"
#include "runtime/memory/tree.h"
#include "runtime/spans/thread_pool.h"
#include "runtime/state/compiler.h"
#include "runtime/state/node.h"
#include "runtime/state/probes.h"
#include "runtime/state/process.h"
#include "runtime/state/thread.h"

/* For a thread that has no stack, or no arena. */
static void count_untimed_call(void)
{
	struct terms terms;

	if (!switch_word() || !notice_fork())
		return;
	spanbpf_read_terms(&terms, NULL, stopwatch());
	spanbpf_count_untimed_call(terms.leases);
}

static void count_loss_if_watched(struct thread *thread, enum arena_loss cause)
{
	bool is_own = notice_fork() && !is_parents(thread);

	/* Relaxed: these are only counters, shared with signal handlers. */
	if (is_own && thread->active)
		__atomic_fetch_add(&thread->shard->losses[cause], 1, __ATOMIC_RELAXED);
	else if (is_own && cause == ARENA_LOSS_INTERRUPTED && switch_word())
		__atomic_fetch_add(&thread->unreported_interrupts, 1, __ATOMIC_RELAXED);
	else
		count_untimed_call();
}

static void announce_enter(const struct thread *thread, const struct spanbpf_frame *frame,
			   const struct arena_node *node)
{
	if (probe_is_on(thread, PROBE_ENTER) && node->kind != NAME_LABEL)
		spanbpf_fire(PROBE_ENTER, thread->terms.listeners[PROBE_ENTER],
			     (struct probe_arguments){
				     .first = (uintptr_t)spanbpf_node_name(thread, node),
				     .second = node->name_hash,
				     .third = ((struct arena_node *)frame[-1].node)->key,
				     .fourth = (uint64_t)(frame - thread->frames) });
}

void spanbpf_open_frame(struct thread *thread, struct spanbpf_frame *frame, uint64_t since,
			bool may_go_untimed)
{
	struct arena_node *node = spanbpf_child_for(thread, frame);
	uint64_t now;

	if (!node) {
		thread_top = frame;
		charge_overhead(frame - 1, since, stopwatch());
		return;
	}
	spanbpf_close_if_left_open(thread, node);
	announce_enter(thread, frame, node);
	now = stopwatch();
	charge_overhead(frame - 1, since, now);
	STORE(thread->arena.slot->seen_cycles, now);
	note_open_mark(thread, node, frame->mark);
	now = span_now_after(now);
	if (may_go_untimed && thread->counts && node_has_grant(node))
		ADD(node->untimed, 1);
	else
		node_open(node, now, now);
	SIGNAL_FENCE();
	frame->node = node;
}

struct spanbpf_frame *spanbpf_push_frame(struct thread *thread, struct spanbpf_site *site,
					 uintptr_t mark, struct dynamic_name name, uint64_t since)
{
	struct spanbpf_frame *frame;

	if (thread->active && !thread_top[-1].node) {
		count_loss(thread, ARENA_LOSS_INTERRUPTED);
		return NULL;
	}
	if (!spanbpf_stack_make_room(thread)) {
		count_loss_if_watched(thread, ARENA_LOSS_DEPTH);
		return NULL;
	}
	forget_popped_inheritance(thread);
	if (!site)
		site = spanbpf_stack_copy_name(thread, name);
	frame = thread_top++;
	SIGNAL_FENCE();
	frame->site = site;
	frame->mark = mark;
	if (!thread->active && since && !name.key)
		spanbpf_count_untimed_call(thread->terms.leases);
	return frame;
}

static void pop_dead(struct thread *thread, const struct spanbpf_site *site, uintptr_t mark,
		     uintptr_t stack_pointer, uint64_t now)
{
	struct spanbpf_frame *frame = spanbpf_stack_first_dead(thread, site, mark, stack_pointer);

	/* Such a frame is an enter that two signal handlers have interrupted. It starts again. */
	if (frame == thread_top - 1 && thread->active && !node_to_end(frame))
		thread_top = frame;
	else if (frame)
		spanbpf_pop_unbalanced(thread, frame, now);
}

/* Returns the calling thread after begin_work; or NULL, with the loss counted. */
static struct thread *begin_entry(const struct spanbpf_site *site, uintptr_t mark)
{
	struct thread *thread = current_thread();

	if (!thread)
		thread = spanbpf_thread_acquire();
	if (!thread)
		count_untimed_call();
	else if (begin_work(thread, mark))
		return thread;
	else if (!site || site_function(site) || LOAD(site->name_hash) != NAME_HASH_SCRATCH)
		count_loss_if_watched(thread, ARENA_LOSS_INTERRUPTED);
	return NULL;
}

void spanbpf_enter_slowly(struct spanbpf_site *site, uintptr_t mark, struct dynamic_name name,
			  uintptr_t stack_pointer)
{
	struct spanbpf_frame *frame;
	struct thread *thread;
	uint64_t since;

	thread = begin_entry(site, mark);
	if (!thread)
		return;
	since = spanbpf_follow_switch(thread);
	pop_dead(thread, site, mark, stack_pointer, since);
	frame = spanbpf_push_frame(thread, site, mark, name, since);
	if (frame && thread->active)
		spanbpf_open_frame(thread, frame, since, true);
	if (!frame || thread_top == frame)
		spanbpf_expect_stray_leave(mark);
	end_work(thread);
}

void spanbpf_count_missed_call(bool is_from_generated_code)
{
	struct thread *thread = begin_entry(NULL, (uintptr_t)__builtin_frame_address(0));

	if (!thread)
		return;
	spanbpf_follow_switch(thread);
	if (thread->active && is_from_generated_code)
		ADD(thread->shard->generated_calls, 1);
	else
		count_loss_if_watched(thread, ARENA_LOSS_PATHS);
	end_work(thread);
}

/* Past a limit the call is a loss. [other] gets none of its time, which was not the parent's. */
static void record_in(struct thread *thread, struct spanbpf_frame *frame, uint64_t start)
{
	struct arena_node *node = spanbpf_child_for(thread, frame);
	uint64_t now = span_now(spanbpf_runtime.clock);

	if (!node || node->kind != NAME_RECORD)
		return;
	if (start < spanbpf_attach_moment(thread, now))
		start = spanbpf_attach_moment(thread, now);
	if (start > now)
		start = now;
	announce_enter(thread, frame, node);
	STORE(node->start_cycles, start);
	ADD(node->time, 2 * (now - start));
	spanbpf_end_call(thread, frame, node, now - start);
}

void spanbpf_record_slowly(struct spanbpf_site *site, uint64_t start)
{
	uintptr_t mark = (uintptr_t)__builtin_frame_address(0);
	struct thread *thread = begin_entry(site, mark);
	struct spanbpf_frame *frame = NULL;
	uint64_t since;

	if (!thread)
		return;
	since = spanbpf_follow_switch(thread);
	if (thread->active) {
		pop_dead(thread, site, mark, mark, since);
		frame = spanbpf_push_frame(thread, site, mark, (struct dynamic_name){ 0 }, since);
	} else if (since) {
		spanbpf_count_untimed_call(thread->terms.leases);
	}
	if (frame) {
		record_in(thread, frame, start);
		charge_overhead(frame - 1, since, stopwatch());
		thread_top = frame;
	}
	end_work(thread);
}

/*
 * A signal handler can open a span by the fast path while the thread is busy. That span must end
 * even if the fast path has stopped since.
 */
static void leave_while_busy(struct thread *thread, uintptr_t mark, uintptr_t function)
{
	struct spanbpf_frame *frame = thread_top - 1;

	if (spanbpf_process.is_ready && !is_parents(thread) && frame->node &&
	    frame->node != &thread->scratch && frame == spanbpf_stack_find(thread, mark, function))
		spanbpf_pop_through(thread, frame, stopwatch());
}

void spanbpf_leave_slowly(uintptr_t mark, uintptr_t function)
{
	struct thread *thread = current_thread();
	struct spanbpf_frame *frame;
	uint64_t now;

	/* A thread with no stack is ending a span that another thread entered, or that got no
	 * frame. */
	if (!thread && !function)
		thread = spanbpf_thread_acquire();
	if (!thread)
		return;
	if (!begin_work(thread, mark)) {
		leave_while_busy(thread, mark, function);
		return;
	}
	now = spanbpf_follow_switch(thread);
	frame = spanbpf_stack_find(thread, mark, function);
	if (frame) {
		/* A signal handler woke the thread just as this frame was being pushed. */
		if (thread->active && !node_to_end(frame))
			count_loss(thread, ARENA_LOSS_INTERRUPTED);
		spanbpf_pop_unbalanced(thread, frame + 1, now);
		spanbpf_pop_through(thread, frame, now);
		if (thread->active)
			STORE(thread->arena.slot->seen_cycles, now);
		charge_overhead(frame - 1, now, stopwatch());
	} else {
		spanbpf_note_stray_leave(thread, mark);
	}
	end_work(thread);
}

void spanbpf_enter_function_slowly(struct spanbpf_site *site, uintptr_t stack_pointer)
{
	struct thread *thread;

	spanbpf_enter_slowly(site, stack_pointer, (struct dynamic_name){ 0 }, stack_pointer - 1);
	thread = current_thread();
	if (thread)
		thread->unpushed = frame_is_scope(thread_top - 1, site, stack_pointer)
					   ? 0
					   : thread->unpushed + 1;
}

/* A function that got no frame must not end an outer call of itself, unless longjmp has left it. */
void spanbpf_leave_function_slowly(uintptr_t function, uintptr_t stack_pointer)
{
	struct thread *thread = current_thread();

	if (thread && thread->unpushed && stack_pointer <= thread_top[-1].mark) {
		thread->unpushed--;
	} else if (thread) {
		thread->unpushed = 0;
		spanbpf_leave_slowly(stack_pointer, function);
	}
}

/* A thread that passes no site must also notice that a lease has run out. */
uint64_t spanbpf_read_clock(void)
{
	const struct thread *thread = current_thread();
	struct terms terms;
	uint64_t now;

	if (!switch_word())
		return 0;
	now = span_now(spanbpf_runtime.clock);
	if ((!thread || now >= thread->terms.valid_until) && notice_fork())
		spanbpf_read_terms(&terms, NULL, now);
	return now;
}

void spanbpf_set_id(uint64_t id)
{
	struct thread *thread = spanbpf_catch_up();

	if (!thread || !begin_work(thread, (uintptr_t)__builtin_frame_address(0)))
		return;
	for (struct spanbpf_frame *frame = thread_top - 1; frame > thread->frames; frame--) {
		struct arena_node *node = frame->node;

		if (node && node->kind == NAME_LABEL)
			continue;
		if (node)
			node_set_id(node, id);
		break;
	}
	end_work(thread);
}
