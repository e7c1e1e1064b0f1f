/* SPDX-License-Identifier: MIT */
#include "runtime/calls/activation.h"

#include "runtime/calls/ending.h"
#include "runtime/calls/fiber_switches.h"
#include "runtime/calls/journal.h"
#include "runtime/calls/ledger.h"
#include "runtime/calls/sampling.h"
#include "runtime/calls/self_timing.h"
#include "runtime/calls/terms.h"
#include "runtime/memory/room.h"
#include "runtime/memory/slots.h"
#include "runtime/memory/stack.h"
#include "runtime/memory/tree.h"
#include "runtime/state/compiler.h"
#include "runtime/state/node.h"
#include "runtime/state/probes.h"
#include "runtime/state/process.h"
#include "runtime/state/thread.h"

/*
 * A thread can move in a signal handler that has interrupted inline code. Code from an older header
 * may then put a node of the old arena in a frame. The slow path mends that, so it takes this many
 * calls after a move.
 */
#define SLOW_CALLS_AFTER_MOVE 32

uint64_t spanbpf_attach_moment(const struct thread *thread, uint64_t now)
{
	uint64_t attach = thread->terms.attach_cycles;

	return attach == 0 || attach > now ? now : attach;
}

/* Stops the clock of a call without counting it. Returns false if the call was not being timed. */
static bool interrupt_call(struct arena_node *node, uint64_t now)
{
	if (node_is_open(node)) {
		node_close(node, now);
		return true;
	}
	if (node_is_open_untimed(node))
		ADD(node->untimed, -1);
	return false;
}

/* The thread's arena is new, or has been unparked. */
static void settle_in(struct thread *thread, bool is_new, uint64_t now)
{
	thread->shard = arena_shard_of(&thread->arena);
	if (is_new) {
		thread->newest_node = thread->flush_cursor = 0;
		thread->nodes_with_threshold = LIST_END;
		thread->sampler = (struct sampler){ 0 };
		thread->root = spanbpf_make_root(thread);
	}
	/* These name nodes by index or address. The test keeps a page from being touched in vain.
	 */
	thread->trail_cut_cycles = thread->trail_count ? now : thread->trail_cut_cycles;
	thread->trail_count = 0;
	if (thread->has_long_calls)
		memset(thread->long_calls.calls, 0, sizeof(thread->long_calls.calls));
	thread->has_long_calls = false;
	spanbpf_restart_sampling(thread, now);
	thread->identity.entered_cycles = now;
	thread->identity.newest_serial = thread->arena.newest_serial;
	thread->identity.audience = thread->arena.audience;
	thread->active = true;
	thread->counts = false;
	spanbpf_set_gates(thread);
	thread->frames[0].node = thread->root;
	spanbpf_read_terms(&thread->terms, &thread->arena, now);
}

/*
 * Opens a node for each open span. A node's total counts only from now, because the old arena has
 * the earlier time, or the loader has been reading the stack and has added that time itself. A call
 * that `goes_on` keeps its start, and any other counts from `start`.
 */
static void open_frames(struct thread *thread, bool goes_on, uint64_t start, uint64_t now)
{
	struct spanbpf_frame *end = thread_top;

	for (struct spanbpf_frame *frame = &thread->frames[1]; frame < end; frame++) {
		struct arena_node *old = frame->node, *node = NULL;
		bool was_timed = old && interrupt_call(old, now);

		frame->node = NULL;
		if (frame < thread_top)
			node = spanbpf_child_for(thread, frame);
		if (!node) {
			spanbpf_expect_stray_leave(frame->mark);
			thread_top = frame < thread_top ? frame : thread_top;
			continue;
		}
		spanbpf_close_if_left_open(thread, node);
		note_open_mark(thread, node, frame->mark);
		node_open(node, !goes_on ? start : was_timed ? old->start_cycles : now, now);
		if (goes_on && was_timed) {
			node->id = old->id;
			node->id_start = old->id_start;
			node->earlier_cycles = old->earlier_cycles;
			node->suspends = old->suspends;
		}
		SIGNAL_FENCE();
		frame->node = node;
	}
}

/* Release: a loader acquires the node before it reads the newcomers. */
static void tell_of_open_spans(struct thread *thread, uint32_t earlier_readers)
{
	STORE(thread->arena.slot->newcomers, thread->arena.audience & ~earlier_readers);
	__atomic_store_n(&thread->arena.slot->first_open_node,
			 node_index(thread, thread_top[-1].node), __ATOMIC_RELEASE);
}

static bool unpark(struct thread *thread)
{
	struct thread_arena *arena = &thread->arena;

	if (!arena->slot || !terms_match_arena(&thread->terms, arena) || arena->is_full ||
	    !spanbpf_slot_unpark(arena))
		return false;
	arena->older_nodes = thread->newest_node;
	STORE(arena_shard_of(arena)->tid, thread->identity.tid);
	ADD(arena_shard_of(arena)->owners, 1);
	spanbpf_charge_nodes(thread);
	return true;
}

/* After a failure, the thread tries again a millisecond later. */
static bool take_arena(struct thread *thread, uint32_t tier, uint64_t now,
		       struct thread_arena *arena)
{
	if (now < thread->next_move_cycles || is_parents(thread))
		return false;
	if (tier < SLOT_TIERS &&
	    (spanbpf_slot_take(thread, tier, now, arena) ||
	     (!thread->active && tier == 1 && spanbpf_slot_take(thread, 0, now, arena))))
		return true;
	thread->next_move_cycles = now + spanbpf_runtime.cycles_per_milli;
	return false;
}

/* The thread has passed no site since the attach, so its spans have been open at least since then.
 */
static void wake(struct thread *thread, uint64_t now)
{
	uint64_t start = spanbpf_attach_moment(thread, now);
	/* A thread that wakes inside spans needs an arena that tells the loader when it woke. */
	bool wants_own = (thread->terms.flags_of_any & LEASE_KEEPS_THREADS_APART) ||
			 thread_top > &thread->frames[1];
	struct thread_arena arena;
	bool is_new = false;

	spanbpf_stack_compact(thread);
	if (wants_own || !unpark(thread)) {
		is_new = take_arena(thread, spanbpf_first_tier(thread), now, &arena);
		if (is_new)
			thread->arena = arena;
		else if (!unpark(thread))
			return;
	}
	spanbpf_forget_nodes(thread);
	spanbpf_restart_self_timing(thread);
	settle_in(thread, is_new, now);
	open_frames(thread, false,
		    start > thread->idle_since_cycles ? start : thread->idle_since_cycles, now);
	if (is_new)
		tell_of_open_spans(thread, 0);
}

/* Returns false, with nothing changed, if there is no slot to move to. */
static bool move(struct thread *thread, uint32_t tier, uint64_t now)
{
	struct thread_arena old = thread->arena, arena;
	/* With no reader left, the open calls began in an earlier attach. */
	uint32_t readers = thread->terms.readers;
	bool goes_on = readers || !thread->terms.leases;

	if (!take_arena(thread, tier, now, &arena))
		return false;
	stop_fast_path(thread);
	spanbpf_report_all(thread);
	spanbpf_refund_nodes(thread);
	if (!goes_on)
		spanbpf_restart_self_timing(thread);
	thread->arena = arena;
	settle_in(thread, true, now);
	open_frames(thread, goes_on, spanbpf_attach_moment(thread, now), now);
	tell_of_open_spans(thread, readers);
	spanbpf_slot_leave(&old);
	thread->slow_calls_due = SLOW_CALLS_AFTER_MOVE;
	return true;
}

static void stop_being_active(struct thread *thread, uint64_t now)
{
	stop_fast_path(thread);
	for (uint32_t depth = thread->ready_frames - 1; depth > 0; depth--) {
		struct arena_node *node = node_to_end(&thread->frames[depth]);

		thread->frames[depth].node = NULL;
		SIGNAL_FENCE();
		if (node && node != &thread->scratch) {
			interrupt_call(node, now);
			node_take_earlier(node);
		}
	}
	thread->idle_since_cycles = now;
	spanbpf_refund_nodes(thread);
	spanbpf_forget_nodes(thread);
}

void spanbpf_fall_idle(struct thread *thread)
{
	if (!thread->active)
		return;
	stop_being_active(thread, stopwatch());
	spanbpf_slot_leave(&thread->arena);
}

void spanbpf_park(struct thread *thread)
{
	uint64_t now = stopwatch();

	stop_being_active(thread, now);
	if (thread->identity.mixes_fibers)
		spanbpf_slot_leave(&thread->arena);
	else
		spanbpf_slot_park(&thread->arena, now);
}

void spanbpf_report_interrupts(struct thread *thread)
{
	/* Relaxed: these are only counters, shared with signal handlers. */
	uint32_t calls = __atomic_exchange_n(&thread->unreported_interrupts, 0, __ATOMIC_RELAXED);

	if (thread->active)
		__atomic_fetch_add(&thread->shard->losses[ARENA_LOSS_INTERRUPTED], calls,
				   __ATOMIC_RELAXED);
	else
		while (calls-- > 0)
			spanbpf_count_untimed_call(thread->terms.leases);
}

static bool is_stale(const struct thread *thread, const struct arena_node *node)
{
	return node && node_index(thread, node) - 1 >= thread->newest_node;
}

static void replace_stale_nodes(struct thread *thread, uint64_t now)
{
	for (struct spanbpf_frame *frame = &thread->frames[1]; frame < thread_top; frame++) {
		if (!is_stale(thread, frame->node))
			continue;
		interrupt_call(frame->node, now);
		frame->node = frame[-1].node ? spanbpf_child_for(thread, frame) : NULL;
		if (frame->node && !node_is_open(frame->node))
			node_open(frame->node, now, now);
	}
}

static void follow_terms(struct thread *thread, uint64_t now)
{
	if (is_stale(thread, thread_top[-1].node))
		replace_stale_nodes(thread, now);
	spanbpf_end_if_popped(thread, now);
	if (!thread->terms.word) {
		spanbpf_fall_idle(thread);
	} else if (!terms_match_arena(&thread->terms, &thread->arena)) {
		thread->next_move_cycles = 0;
		if (!move(thread, spanbpf_first_tier(thread), now))
			spanbpf_fall_idle(thread);
	} else if (thread->arena.is_full && !move(thread, spanbpf_next_tier(thread, now), now)) {
		/* The next call that finds no room asks again. */
		thread->arena.is_full = false;
	}
}

static void start_fast_path(struct thread *thread)
{
	uint64_t word = thread->terms.word;

	if (thread->slow_calls_due) {
		thread->slow_calls_due--;
	} else if (!(word & WORD_EVENTS) && spanbpf_top_offset_ && !thread->identity.mixes_fibers &&
		   terms_match_arena(&thread->terms, &thread->arena)) {
		STORE(thread->fast_word, word);
		if (!(word & WORD_SLOW) && !thread->arena.journal_cycles &&
		    spanbpf_runtime.clock == SPAN_CLOCK_COUNTER)
			STORE(thread->fastest_word, word);
	}
}

uint64_t spanbpf_follow_switch(struct thread *thread)
{
	/* In a signal handler that has interrupted the runtime, the arena must stay as it is. */
	bool may_change = !thread->active || thread_top[-1].node;
	uint64_t now;

	if (!switch_word() && !thread->active)
		return 0;
	now = stopwatch();
	if (!may_change)
		return now;
	refresh_and_note_ring(thread, now, NULL, 0);
	if (thread->active)
		follow_terms(thread, now);
	else if (thread->terms.word)
		wake(thread, now);
	if (!thread->active)
		return thread->terms.word ? now : 0;
	if (unlikely(thread->identity.mixes_fibers))
		STORE(thread->shard->mixes_fibers, 1);
	note_hidden_libraries(thread);
	start_fast_path(thread);
	return now;
}

struct thread *spanbpf_catch_up(void)
{
	struct thread *thread = spanbpf_runtime.elected ? NULL : current_thread();

	if (!thread || !switch_word() || !notice_fork())
		return NULL;
	if ((!thread->active || thread->terms.word != spanbpf_semaphores) &&
	    begin_work(thread, (uintptr_t)__builtin_frame_address(0))) {
		spanbpf_follow_switch(thread);
		end_work(thread);
	}
	return thread->active ? thread : NULL;
}
