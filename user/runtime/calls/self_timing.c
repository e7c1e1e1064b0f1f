/* SPDX-License-Identifier: MIT */
/*
 * A calibration round times a run of empty spans, from which the loader learns what to subtract.
 * The cost of a span depends on the core, on what else runs on that core, and on the runtime's
 * version, and only the thread itself has all three right. Rounds come after a number of calls, not
 * after a time, so they measure the busy moments, and add 0.2% to the cost of spans.
 */
#define SPANBPF_COMPACT /* a round must time every one of its calls */
#include "runtime/calls/self_timing.h"

#include "runtime/state/compiler.h"
#include "runtime/state/node.h"
#include "runtime/state/probes.h"
#include "runtime/state/process.h"
#include "runtime/state/thread.h"

#define FIRST_GAP_CALLS 1024
#define GAP_CALLS_MAX 65536
#define ROUNDS_AT_ONCE 12

/* A round that is this many times slower than the thread's fastest was interrupted. */
#define OUTLIER_RATIO 2

static struct spanbpf_site scratch_site = { .name = "", .name_hash = NAME_HASH_SCRATCH };

/* What SPANBPF_SPAN expands to, without a site for `spanbpf list` to find. */
static __attribute__((noinline)) void run_spans(int count)
{
	while (count-- > 0) {
		char mark;
		struct spanbpf_guard guard = { spanbpf_free_frame_(), (uintptr_t)&mark };

		SPANBPF_PUSH_(guard.frame, &scratch_site, guard.mark);
		spanbpf_pop_(&guard);
	}
}

/* The node is its own parent and child, and has every row, so its spans stay on the fast path. */
static void prepare(struct thread *thread)
{
	struct arena_node *node = &thread->scratch;

	*node = (struct arena_node){
		.name_hash = NAME_HASH_SCRATCH,
		.threshold_cycles = ARENA_CALL_CYCLES_MAX,
		.last_child = node,
		.successor = node,
		.rows_distance = (uint32_t)((char *)node - (char *)thread->scratch_rows),
	};
	for (uint32_t power = 0; power < ARENA_NODE_ROWS; power++)
		node->rows[power] = SCRATCH_ROW;
}

static uint64_t time_round(struct thread *thread, struct spanbpf_frame *frame)
{
	uint64_t next_visit_cycles = thread->next_visit_cycles;
	uint32_t trail_count = thread->trail_count;
	uint64_t cycles;

	prepare(thread);
	thread->next_visit_cycles = UINT64_MAX;
	/* A signal handler's span matches no child of this node, and then finds the thread busy. */
	thread->busy_mark = (uintptr_t)__builtin_frame_address(0);
	/* If the leave was a tail call, the frame's scope is gone, and must not look dead. */
	frame->mark = UINTPTR_MAX;
	SIGNAL_FENCE();
	frame->node = &thread->scratch;
	run_spans(WARM_UP_SPANS);
	cycles = stopwatch();
	run_spans(ARENA_CALIBRATION_SPANS);
	cycles = stopwatch() - cycles;
	/* If the word changed during the round, a leave may not have popped its frame. */
	frame[1].node = NULL;
	frame->node = NULL;
	thread_top = frame + 1;
	SIGNAL_FENCE();
	thread->busy_mark = 0;
	thread->next_visit_cycles = next_visit_cycles;
	thread->trail_count = trail_count;
	return cycles;
}

void spanbpf_restart_self_timing(struct thread *thread)
{
	thread->gap_calls = FIRST_GAP_CALLS;
	thread->calls_since_round = 0;
}

void spanbpf_time_self(struct thread *thread, struct spanbpf_frame *frame)
{
	uint64_t semaphores = spanbpf_semaphores;
	uint64_t cycles;

	if (thread->calls_since_round < thread->gap_calls || thread->busy_mark ||
	    thread->fast_word != semaphores || frame + 2 >= thread->frames + thread->ready_frames)
		return;
	thread->calls_since_round = 0;
	if (thread->gap_calls < GAP_CALLS_MAX)
		thread->gap_calls += thread->gap_calls / 2;
	cycles = time_round(thread, frame);
	if (semaphores != spanbpf_semaphores || (int64_t)cycles <= 0)
		return;
	/* The first round runs with cold caches, so it is not reported. */
	if (cycles < OUTLIER_RATIO * thread->fastest_round_cycles)
		ADD(thread->shard->calibration_rounds, cycles << ARENA_CALIBRATION_COUNT_BITS | 1);
	if (!thread->fastest_round_cycles || cycles < thread->fastest_round_cycles)
		thread->fastest_round_cycles = cycles;
}

void spanbpf_time_self_now(struct thread *thread)
{
	struct spanbpf_frame *frame = thread_top;

	if (frame + 2 >= thread->frames + thread->ready_frames)
		return;
	frame->site = &scratch_site;
	frame->mark = UINTPTR_MAX;
	SIGNAL_FENCE();
	thread_top = frame + 1;
	for (int round = 0; round < ROUNDS_AT_ONCE; round++) {
		thread->calls_since_round = thread->gap_calls = FIRST_GAP_CALLS;
		spanbpf_time_self(thread, frame);
	}
	thread_top = frame;
}
