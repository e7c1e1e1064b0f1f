/* SPDX-License-Identifier: MIT */
/*
 * The fast path handles a span on a known call path, in an active thread, while only spanbpf:count
 * and perhaps spanbpf:slow are attached. Anything else is a tail call to the slow path, so the fast
 * path needs no stack frame.
 *
 * The spans of a signal handler may move the thread to another arena, make it idle, or start to
 * time an untimed call. They do nothing while the top frame has no node. So an enter pushes its
 * frame, and a leave takes its frame's node away, before either looks into the arena.
 */
#ifndef SPANBPF_RUNTIME_SPANS_FAST_PATH_H
#define SPANBPF_RUNTIME_SPANS_FAST_PATH_H

#include "runtime/calls/ending.h"
#include "runtime/calls/journal.h"
#include "runtime/calls/work_cost.h"
#include "runtime/state/compiler.h"
#include "runtime/state/node.h"
#include "runtime/state/probes.h"
#include "runtime/state/process.h"
#include "runtime/state/thread.h"

/* Without its two clock reads, a span costs about this many times less. */
#define LABELS_FOR_A_SPAN 4

/* One comparison also fails in a child that has not noticed its fork. */
ALWAYS_INLINE bool word_is(uint64_t word)
{
	return (spanbpf_semaphores ^ word) < spanbpf_process.is_ready;
}

/* Only a frame that has a node, or the one above it, is sure to be in a thread's stack. */
ALWAYS_INLINE bool fastest_path_runs(struct spanbpf_frame *frame)
{
	return word_is(thread_of(frame)->fastest_word);
}

/* Allows either clock, a journal, and spanbpf:slow, which puts each call on the trail. */
ALWAYS_INLINE bool fast_path_runs(struct spanbpf_frame *frame)
{
	return frame->node && word_is(thread_of(frame)->fast_word);
}

/*
 * Makes the child with that hash the next guess for `frame`. Returns it, or NULL if there is no
 * such child. A search through many siblings misses the cache and the branch predictor at each
 * step, so the thread's cache of hints is tried first.
 */
ALWAYS_INLINE struct arena_node *fast_path_guess_again(struct spanbpf_frame *frame, uint64_t hash)
{
	struct thread *thread = thread_of(frame);
	struct arena_node *parent = frame[-1].node, *nodes = thread->arena.nodes;
	uint32_t *hint = &thread->hints[(hash ^ (uintptr_t)parent / 64) % HINTS];
	bool has_hints = parent->child_tree && nodes[parent->child_tree].branches[hash & 3] &&
			 !thread->trail_count;
	uint32_t index = has_hints ? *hint : 0;

	if (!index || index > thread->newest_node || nodes[index].name_hash != hash ||
	    &nodes[nodes[index].parent] != parent) {
		index = *node_child_link(thread, parent, hash);
		if (has_hints)
			*hint = index;
	}
	if (!index)
		return NULL;
	parent->last_child->successor = &nodes[index];
	return &nodes[index];
}

/* The site must be a function's, as frames.h describes it. */
ALWAYS_INLINE uint64_t function_site_hash(uintptr_t site)
{
	return function_hash(site & ((1ULL << SITE_ADDRESS_BITS) - 1));
}

/* While the mark is not 0, signal handlers leave the thread's text and its slow path alone. */
ALWAYS_INLINE void set_busy(struct thread *thread, uintptr_t mark)
{
	SIGNAL_FENCE();
	thread->busy_mark = mark;
	SIGNAL_FENCE();
}

/* Returns true if the thread is idle, and may push that frame by itself. */
ALWAYS_INLINE bool gate_is_open(const struct spanbpf_frame *frame)
{
	return !*frame->gate && !frame->gate[SPANBPF_BELL_];
}

/* Makes the thread busy for a switch of fibers. Returns false if that needs the slow path. */
ALWAYS_INLINE bool begin_switch(struct thread *thread, bool is_timed)
{
	if (unlikely(thread->busy_mark) || unlikely(thread->identity.inherited_depth) ||
	    unlikely(!spanbpf_process.is_ready))
		return false;
	set_busy(thread, (uintptr_t)__builtin_dwarf_cfa() - 1);
	/* A signal handler may just have woken the thread, or made it idle. */
	if (likely(thread->active == is_timed))
		return true;
	set_busy(thread, 0);
	return false;
}

/* What the fast path must do besides timing. Constant values leave no code. */
struct fast_duties {
	enum span_clock clock;
	bool may_journal, with_trail;
	void (*finish_leave)(struct spanbpf_frame *frame, struct arena_node *node, uint64_t cycles);
};

#define FASTEST ((struct fast_duties){ SPAN_CLOCK_COUNTER, false, false, spanbpf_finish_leave })

ALWAYS_INLINE struct fast_duties duties_of(struct spanbpf_frame *frame)
{
	return (struct fast_duties){ spanbpf_runtime.clock, true,
				     thread_of(frame)->terms.listeners[PROBE_SLOW],
				     spanbpf_finish_leave };
}

/*
 * For a busy thread. The mark is stored twice, since a signal handler that runs just before the
 * push uses this frame itself. One that jumps out just after the push must leave the right mark.
 */
ALWAYS_INLINE void fast_path_push(top_pointer top, struct spanbpf_frame *frame,
				  struct spanbpf_site *site, uintptr_t mark)
{
	frame->mark = mark;
	SIGNAL_FENCE();
	*top = frame + 1;
	SIGNAL_FENCE();
	frame->mark = mark;
	frame->site = site;
}

/* `frame` has been pushed. */
ALWAYS_INLINE void fast_path_open(struct spanbpf_frame *frame, struct arena_node *parent,
				  struct arena_node *node, uintptr_t mark,
				  struct fast_duties duties)
{
	uint64_t now;

	parent->last_child = node;
	if (unlikely(thread_of(frame)->counts) && node_has_grant(node)) {
		ADD(node->untimed, 1);
		frame->node = node;
		return;
	}
	if (duties.may_journal)
		note_open_mark(thread_of(frame), node, mark);
	now = span_now(duties.clock);
	node_open(node, now, now);
	SIGNAL_FENCE();
	frame->node = node;
}

enum fast_enter {
	FAST_OPENED,
	FAST_MISSED, /* the guess was wrong, and the frame is still pushed */
	FAST_REFUSED /* the slow path is needed */
};

/* Opens a span in the first free frame, on the path that the parent guesses. */
ALWAYS_INLINE enum fast_enter fast_path_try_open(top_pointer top, struct spanbpf_frame *frame,
						 struct spanbpf_site *site, uint64_t hash,
						 uintptr_t mark, struct fast_duties duties)
{
	struct arena_node *parent;

	frame->mark = mark;
	SIGNAL_FENCE();
	frame->site = site;
	SIGNAL_FENCE();
	*top = frame + 1;
	SIGNAL_FENCE();
	parent = frame[-1].node;
	/* A signal handler that ran before the push has left its own mark. */
	if (likely(frame->mark == mark) && likely(parent)) {
		struct arena_node *node = parent->last_child->successor;

		if (unlikely(node->name_hash != hash))
			return FAST_MISSED;
		if (likely(!node_is_open(node))) {
			fast_path_open(frame, parent, node, mark, duties);
			return FAST_OPENED;
		}
	}
	*top = frame;
	return FAST_REFUSED;
}

/* Pops the frame after a miss. Returns true if the next try will guess right. */
ALWAYS_INLINE bool fast_path_correct_miss(uint64_t hash)
{
	top_pointer top = fast_top_pointer();
	struct spanbpf_frame *frame = *top - 1;
	bool is_known = fast_path_guess_again(frame, hash) != NULL;

	SIGNAL_FENCE();
	*top = frame;
	return is_known;
}

/*
 * A label that was opened with no clock read has a start of 0, and is closed with none. The clock
 * is read on some turns all the same, or a thread with only labels would never see its lease run
 * out.
 */
ALWAYS_INLINE bool try_close_label(top_pointer top, struct spanbpf_frame *frame,
				   struct arena_node *node)
{
	struct thread *thread = thread_of(frame);

	if (likely(node->start_cycles) || node->kind != NAME_LABEL ||
	    thread->label_cost.turns % WORK_COST_TURNS == 0)
		return false;
	node_close(node, 0);
	ADD(node->overhead_cycles,
	    thread->fastest_round_cycles / ARENA_CALIBRATION_SPANS / LABELS_FOR_A_SPAN);
	*top = frame;
	return true;
}

/* `frame` is the top frame. */
ALWAYS_INLINE void fast_path_close(top_pointer top, struct spanbpf_frame *frame,
				   struct fast_duties duties)
{
	struct thread *thread = thread_of(frame);
	struct arena_node *node = spanbpf_claim_node_(frame);
	uint64_t now, cycles;

	if (unlikely(!node)) {
		duties.finish_leave(frame, NULL, 0);
		return;
	}
	SIGNAL_FENCE();
	if (unlikely(!node_is_open(node))) {
		ADD(node->untimed, node->untimed & 1);
		*top = frame;
		return;
	}
	/* It may be time for the next grant. */
	if (unlikely(thread->counts) && node->period > 1 &&
	    node->start_cycles > node->stalled_until &&
	    node->start_cycles > thread->sampler.wary_until &&
	    node->start_cycles > LOAD(node->watched_until))
		thread->next_visit_cycles = 0;
	if (!duties.may_journal && try_close_label(top, frame, node))
		return;
	now = span_now(duties.clock);
	cycles = node_close(node, now);
	if (duties.may_journal)
		journal_call(thread, node, cycles);
	if (unlikely(cycles > node->threshold_cycles || now >= thread->next_visit_cycles ||
		     (duties.with_trail && thread->trail_count >= TRAIL_CALLS &&
		      node->name_hash != NAME_HASH_SCRATCH) ||
		     !node_count(node, cycles))) {
		duties.finish_leave(frame, node, cycles);
		return;
	}
	if (duties.with_trail)
		trail_append(thread, node, now - cycles, cycles);
	SIGNAL_FENCE();
	*top = frame;
}

#endif
