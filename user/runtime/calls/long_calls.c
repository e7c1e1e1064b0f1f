/* SPDX-License-Identifier: MIT */
/*
 * Three features need to know when a call is unusually long: the slowest calls of a window, the log
 * of long calls that BPF reads, and --slow. A node's threshold_cycles is the lowest of their three
 * thresholds, so the fast path makes one comparison.
 */
#include "runtime/calls/long_calls.h"

#include "runtime/calls/journal.h"
#include "runtime/calls/terms.h"
#include "runtime/calls/trail.h"
#include "runtime/state/compiler.h"
#include "runtime/state/node.h"
#include "runtime/state/probes.h"
#include "runtime/state/process.h"
#include "runtime/state/thread.h"

/* A path with fewer calls than this has no reliable median. */
#define MEDIAN_CALLS_MIN 8

/* A new window or new settings clear the thresholds. Each node's next call sets its own again. */
static void follow_window(struct thread *thread)
{
	uint64_t window = thread->terms.window_cycles;

	if (window == thread->window_cycles)
		return;
	thread->window_cycles = window;
	while (thread->nodes_with_threshold != LIST_END) {
		struct arena_node *node = &thread->arena.nodes[thread->nodes_with_threshold];

		thread->nodes_with_threshold = node->next_with_threshold;
		node->next_with_threshold = 0;
		node->threshold_cycles = 0;
	}
}

/* Finds the call's own id, or that of the nearest span around it. */
static bool find_id(const struct thread *thread, const struct spanbpf_frame *frame,
		    const struct arena_node *node, uint64_t *id)
{
	if (node_own_id(node, id))
		return true;
	while (--frame > thread->frames)
		if (frame->node && node_own_id(frame->node, id))
			return true;
	return false;
}

/* Returns the call's duration, or 0 if it ended in an earlier window. */
static uint64_t cycles_in_window(const struct thread *thread, const struct arena_call *call)
{
	uint64_t cycles = call->cycles & ~ARENA_CALL_HAS_ID;

	return call->start + cycles < thread->window_cycles ? 0 : cycles;
}

static struct arena_call *least_slow(const struct thread *thread, struct arena_node *node)
{
	struct arena_call *least = node->slowest;

	for (struct arena_call *call = least + 1; call < node->slowest + ARENA_SLOWEST; call++)
		if (cycles_in_window(thread, call) < cycles_in_window(thread, least))
			least = call;
	return least;
}

/* Returns the duration that a call now needs to be one of the window's slowest. */
static uint64_t keep_slowest(const struct thread *thread, const struct spanbpf_frame *frame,
			     struct arena_node *node, uint64_t start, uint64_t cycles)
{
	struct arena_call *call = least_slow(thread, node);
	uint64_t id;
	bool has_id;

	if (cycles <= cycles_in_window(thread, call))
		return cycles_in_window(thread, call);
	has_id = find_id(thread, frame, node, &id);
	/* Releases: the loader acquires each field, and the start before and after them. */
	STORE(call->start, 0);
	__atomic_thread_fence(__ATOMIC_RELEASE);
	STORE(call->cycles, cycles | (has_id ? ARENA_CALL_HAS_ID : 0));
	STORE(call->id, id);
	STORE(call->tid, thread->shard->tid);
	STORE(call->ordinal, (uint32_t)node->calls + 1);
	__atomic_store_n(&call->start, start, __ATOMIC_RELEASE);
	return cycles_in_window(thread, least_slow(thread, node));
}

static uint64_t log_if_long(struct thread *thread, const struct arena_node *node, uint64_t cycles)
{
	uint64_t threshold = thread->terms.long_call_cycles;
	struct long_calls *log = &thread->long_calls;

	if (!threshold || node->kind == NAME_RECORD)
		return UINT64_MAX;
	if (cycles > threshold) {
		log->calls[log->count % LONG_CALLS] =
			(struct long_call){ (uintptr_t)node, node->start_cycles,
					    node->start_cycles + cycles };
		ADD(log->count, 1);
		thread->has_long_calls = true;
	}
	return threshold;
}

/* Returns the upper bound of the histogram's bucket that holds the median. */
static uint64_t median_cycles(const struct thread *thread, const struct arena_node *node)
{
	uint64_t below = 0;

	if (node->calls < MEDIAN_CALLS_MIN)
		return ARENA_CALL_CYCLES_MAX;
	for (uint32_t power = 0; power < ARENA_NODE_ROWS; power++) {
		for (uint32_t part = 0; node->rows[power] && part < ARENA_ROW_BUCKETS; part++) {
			below += thread->arena.rows[node->rows[power]].calls[part];
			if (2 * below >= node->calls)
				return arena_bucket_floor(power * ARENA_ROW_BUCKETS + part + 1);
		}
	}
	return ARENA_CALL_CYCLES_MAX;
}

static void report_slow(struct thread *thread, const struct spanbpf_frame *frame,
			const struct arena_node *node, uint32_t lease_bit,
			struct slow_report *report)
{
	uint32_t first = thread->trail_count;

	report->start = node->start_cycles;
	report->node = node_index(thread, node);
	report->slot = SLOT_ID(spanbpf_process.pool, thread->arena.number);
	report->tid = thread->shard->tid;
	report->flags = find_id(thread, frame, node, &report->id) ? SLOW_HAS_ID : 0;
	if (node->kind != NAME_RECORD) {
		first = spanbpf_trail_since(thread, report->start);
		report->flags |= report->start <= thread->trail_cut_cycles ? SLOW_PARTIAL : 0;
	}
	if (LOAD(lease_at(lease_bit)->flags) & LEASE_JOURNALS_SLOW_CALLS) {
		spanbpf_journal_report(thread,
				       &(struct journal_report){ *report,
								 (uint32_t)__builtin_ctz(lease_bit),
								 thread->trail_count - first },
				       &thread->trail[first]);
		return;
	}
	spanbpf_fire(PROBE_SLOW, lease_bit,
		     (struct probe_arguments){ .first = (uintptr_t)report,
					       .second = (uintptr_t)&thread->trail[first],
					       .third = thread->trail_count - first });
}

static uint64_t report_if_slow(struct thread *thread, const struct spanbpf_frame *frame,
			       const struct arena_node *node, uint32_t lease_bit, uint64_t cycles)
{
	const struct lease *lease = lease_at(lease_bit);
	uint64_t count = LOAD(lease->slow_rule_count), threshold = UINT64_MAX;
	struct slow_report report = { .cycles = cycles };
	bool slow = false;

	if (node->kind == NAME_WAIT || count > ARENA_SLOW_RULES)
		return threshold;
	for (const struct arena_slow_rule *rule = lease->slow_rules; count--; rule++) {
		uint64_t hash = LOAD(rule->name_hash), least = LOAD(rule->cycles);
		uint64_t ratio = LOAD(rule->ratio) & UINT8_MAX, unusual;

		if (hash && hash != node->name_hash)
			continue;
		threshold = least < threshold ? least : threshold;
		if (cycles <= least)
			continue;
		unusual = ratio ? ratio * median_cycles(thread, node) : 0;
		slow |= cycles > unusual;
		if (ratio && cycles > unusual)
			report.unusual_cycles = unusual > least ? unusual : least;
	}
	if (slow)
		report_slow(thread, frame, node, lease_bit, &report);
	return threshold;
}

uint64_t spanbpf_note_stretch(struct thread *thread, const struct spanbpf_frame *frame,
			      const struct arena_node *node, uint64_t cycles)
{
	uint64_t threshold = log_if_long(thread, node, cycles);

	for (uint32_t left = thread->terms.listeners[PROBE_SLOW]; left; left &= left - 1)
		threshold =
			lower(threshold, report_if_slow(thread, frame, node, left & -left, cycles));
	return threshold;
}

void spanbpf_note_call(struct thread *thread, const struct spanbpf_frame *frame,
		       struct arena_node *node, uint64_t stretch_cycles, uint64_t cycles)
{
	uint64_t threshold;

	follow_window(thread);
	if (cycles <= node->threshold_cycles)
		return;
	if (cycles > node->max_cycles)
		STORE(node->max_cycles, cycles);
	if (!node->next_with_threshold) {
		node->next_with_threshold = thread->nodes_with_threshold;
		thread->nodes_with_threshold = node_index(thread, node);
	}
	threshold = keep_slowest(thread, frame, node, node->start_cycles + stretch_cycles - cycles,
				 cycles);
	node->threshold_cycles =
		lower(threshold, spanbpf_note_stretch(thread, frame, node, stretch_cycles));
}
