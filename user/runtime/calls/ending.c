/* SPDX-License-Identifier: MIT */
#include "runtime/calls/ending.h"

#include "runtime/calls/fiber_switches.h"
#include "runtime/calls/journal.h"
#include "runtime/calls/ledger.h"
#include "runtime/calls/long_calls.h"
#include "runtime/calls/sampling.h"
#include "runtime/calls/self_timing.h"
#include "runtime/calls/terms.h"
#include "runtime/calls/trail.h"
#include "runtime/memory/room.h"
#include "runtime/memory/stack.h"
#include "runtime/memory/tree.h"
#include "runtime/state/compiler.h"
#include "runtime/state/node.h"
#include "runtime/state/probes.h"
#include "runtime/state/process.h"
#include "runtime/state/thread.h"

static uint64_t plausible(uint64_t cycles)
{
	if (cycles <= ARENA_CALL_CYCLES_MAX)
		return cycles;
	/* A duration can be negative if two CPUs' counters disagree. */
	return (int64_t)cycles < 0 ? 0 : ARENA_CALL_CYCLES_MAX;
}

static void count_call(struct thread *thread, struct spanbpf_frame *frame, struct arena_node *node,
		       uint64_t stretch_cycles, uint64_t cycles)
{
	spanbpf_note_call(thread, frame, node, stretch_cycles, cycles);
	if (probe_is_on(thread, PROBE_SLOW))
		spanbpf_trail_add(thread, node, stretch_cycles);
	if (node_count(node, cycles))
		return;
	STORE(node->rows[arena_bucket(cycles) / ARENA_ROW_BUCKETS], spanbpf_take_row(thread));
	if (node_count(node, cycles))
		return;
	ADD(node->unbinned_calls, 1);
	ADD(node->calls, 1);
	count_loss(thread, ARENA_LOSS_HISTOGRAM);
}

/* A label is timed only so that it can use a span's code, and its cost counts as overhead. */
static void end_label(const struct thread *thread, struct arena_node *node)
{
	ADD(node->overhead_cycles, thread->fastest_round_cycles / ARENA_CALIBRATION_SPANS);
}

static void announce_leave(const struct thread *thread, const struct spanbpf_frame *frame,
			   const struct arena_node *node, bool counted, uint64_t recorded_cycles)
{
	spanbpf_fire(PROBE_LEAVE, thread->terms.listeners[PROBE_LEAVE],
		     (struct probe_arguments){ (uintptr_t)spanbpf_node_name(thread, node),
					       node->key, (uint64_t)(frame - thread->frames),
					       counted, recorded_cycles });
}

void spanbpf_end_call(struct thread *thread, struct spanbpf_frame *frame, struct arena_node *node,
		      uint64_t cycles)
{
	bool tracing = probe_is_on(thread, PROBE_LEAVE);
	bool counted = !tracing || !(thread->terms.flags_of_all & LEASE_IS_PAUSED);
	uint64_t whole = plausible(plausible(cycles) + node_take_earlier(node));

	if (node->kind == NAME_LABEL) {
		end_label(thread, node);
		return;
	}
	if (tracing)
		STORE(thread->shard->calls_in_trap, 1);
	if (counted)
		count_call(thread, frame, node, plausible(cycles), whole);
	if (tracing) {
		announce_leave(thread, frame, node, counted,
			       node->kind == NAME_RECORD ? cycles : 0);
		STORE(thread->shard->calls_in_trap, 0);
	}
	spanbpf_report_calls(thread, node);
}

void spanbpf_end_if_popped(struct thread *thread, uint64_t now)
{
	if (likely(!thread_top->node))
		return;
	thread_top++;
	spanbpf_pop_through(thread, thread_top - 1, now);
}

void spanbpf_finish_leave(struct spanbpf_frame *frame, struct arena_node *node, uint64_t cycles)
{
	struct thread *thread = thread_of(frame);

	if (unlikely(!node || !thread->active)) {
		spanbpf_pop_through(thread, frame, stopwatch());
		return;
	}
	spanbpf_end_if_popped(thread, node->start_cycles + cycles);
	if (node->kind == NAME_LABEL) {
		end_label(thread, node);
		if (node->start_cycles + cycles >= thread->terms.valid_until)
			stop_fast_path(thread);
	} else {
		uint64_t since = stopwatch();

		/* A lease that has run out is noticed here, and the next span acts on it. */
		refresh_and_note_ring(thread, since, node, cycles);
		STORE(thread->arena.slot->seen_cycles, since);
		spanbpf_end_call(thread, frame, node, cycles);
		spanbpf_sample(thread, frame, node, cycles);
		spanbpf_time_self(thread, frame);
		charge_overhead(frame - 1, since, stopwatch());
	}
	SIGNAL_FENCE();
	thread_top = frame;
	forget_popped_inheritance(thread);
}

void spanbpf_pop_through(struct thread *thread, struct spanbpf_frame *outermost, uint64_t now)
{
	while (thread_top > outermost) {
		struct spanbpf_frame *frame = thread_top - 1;
		struct arena_node *node = node_to_end(frame);

		frame->node = NULL;
		SIGNAL_FENCE();
		if (node && node_is_open(node)) {
			uint64_t cycles = node_close(node, now);

			journal_call(thread, node, cycles);
			spanbpf_end_call(thread, frame, node, cycles);
		} else if (node && node_is_open_untimed(node)) {
			ADD(node->untimed, 1);
		}
		SIGNAL_FENCE();
		thread_top = frame;
	}
}

void spanbpf_pop_unbalanced(struct thread *thread, struct spanbpf_frame *outermost, uint64_t now)
{
	if (thread->active)
		ADD(thread->shard->losses[ARENA_LOSS_UNBALANCED],
		    (uint64_t)(thread_top - outermost));
	for (const struct spanbpf_frame *frame = outermost; frame < thread_top; frame++)
		spanbpf_note_eviction(thread, frame->mark, outermost[-1].mark);
	spanbpf_pop_through(thread, outermost, now);
}

uint64_t spanbpf_pop_unfinished(struct thread *thread, uint64_t now)
{
	struct spanbpf_frame *frame = thread_top - 1;
	struct arena_node *node = frame->node;
	uint64_t cycles = 0;

	frame->node = NULL;
	SIGNAL_FENCE();
	if (node && node_is_open(node))
		cycles = plausible(node_close(node, now));
	else if (node && node_is_open_untimed(node))
		ADD(node->untimed, -1);
	if (node && node->kind != NAME_LABEL) {
		journal_call(thread, node, cycles);
		spanbpf_note_stretch(thread, frame, node, cycles);
		if (probe_is_on(thread, PROBE_SLOW))
			spanbpf_trail_add(thread, node, cycles);
		if (probe_is_on(thread, PROBE_LEAVE))
			announce_leave(thread, frame, node, false, 0);
		cycles += node_take_earlier(node);
		node_mark_suspending(node);
	}
	SIGNAL_FENCE();
	thread_top = frame;
	return cycles;
}

/* A node is found open only after a signal handler jumped out of the runtime. */
void spanbpf_close_if_left_open(struct thread *thread, struct arena_node *node)
{
	if (node_is_open(node))
		node_close(node, node->start_cycles);
	else if (thread->counts && node_is_open_untimed(node))
		ADD(node->untimed, -1);
	else
		return;
	count_loss(thread, ARENA_LOSS_INTERRUPTED);
}
