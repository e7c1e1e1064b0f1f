/* SPDX-License-Identifier: MIT */
/*
 * A report is a trap into the kernel, so reports have a budget. Each trap is timed, and puts off
 * the next one by BUDGET_RATIO times its cost. A quiet thread saves up to SAVED_TRAPS_MAX traps.
 * Every second trap goes to the next path in turn that has unreported calls, so that a hot path
 * cannot use them all.
 */
#include "runtime/calls/ledger.h"

#include "runtime/calls/terms.h"
#include "runtime/state/compiler.h"
#include "runtime/state/node.h"
#include "runtime/state/probes.h"
#include "runtime/state/process.h"
#include "runtime/state/thread.h"

#define BUDGET_RATIO 200 /* 0.5% */
#define SAVED_TRAPS_MAX 64
#define SEARCH_NODES 64
/* With no BPF a report goes nowhere, but still paces the calibration rounds and the visits. */
#define PACE_MICROS 2
/* A sampled path's calls are cheap, so they count less towards the next calibration round. */
#define UNTIMED_CALLS_PER_CALL 16

/* Returns the trap's cost. */
static uint64_t report(struct thread *thread, struct arena_node *node)
{
	uint64_t calls = node_all_calls(node) - node->reported_calls;
	uint64_t since, cycles;

	thread->calls_since_round += calls / (node->period > 1 ? UNTIMED_CALLS_PER_CALL : 1);
	if (!probe_is_on(thread, PROBE_COUNT)) {
		STORE(node->reported_calls, node->reported_calls + calls);
		return PACE_MICROS * spanbpf_runtime.cycles_per_milli / 1000;
	}
	STORE(thread->shard->calls_in_trap, calls);
	/*
	 * Release: a loader that sees these calls as reported also sees them in calls_in_trap, or
	 * else in the kernel's map.
	 */
	__atomic_store_n(&node->reported_calls, node->reported_calls + calls, __ATOMIC_RELEASE);
	since = stopwatch();
	spanbpf_fire(PROBE_COUNT, thread->terms.listeners[PROBE_COUNT],
		     (struct probe_arguments){ .first = node->key, .second = calls });
	cycles = stopwatch() - since;
	STORE(thread->shard->calls_in_trap, 0);
	/* Outside these bounds the probe was being removed, or the thread was preempted. */
	if ((int64_t)cycles < (int64_t)spanbpf_runtime.trap_cycles_min)
		return spanbpf_runtime.trap_cycles_min;
	return cycles < spanbpf_runtime.trap_cycles_max ? cycles : spanbpf_runtime.trap_cycles_max;
}

static bool is_waiting(const struct arena_node *node)
{
	return node_all_calls(node) != node->reported_calls;
}

static struct arena_node *next_waiting(struct thread *thread, uint32_t search_nodes)
{
	struct arena_node *nodes = thread->arena.nodes;

	for (uint32_t tried = 0; tried < search_nodes && tried < thread->newest_node; tried++) {
		struct arena_node *node =
			&nodes[thread->flush_cursor ? thread->flush_cursor : thread->newest_node];

		thread->flush_cursor = node_index(thread, node) - 1;
		if (is_waiting(node))
			return node;
	}
	return NULL;
}

static void spend(struct thread *thread, uint64_t now, uint64_t trap_cycles)
{
	uint64_t saved = (uint64_t)SAVED_TRAPS_MAX * BUDGET_RATIO * trap_cycles;

	if (now > saved && thread->next_trap_cycles < now - saved)
		thread->next_trap_cycles = now - saved;
	thread->next_trap_cycles += BUDGET_RATIO * trap_cycles;
}

void spanbpf_report_calls(struct thread *thread, struct arena_node *node)
{
	uint64_t now = stopwatch();
	struct arena_node *first = NULL;

	if (now < thread->next_trap_cycles)
		return;
	/* A reader whose lease has run out may have BPF, and would miss a report to nobody. */
	if (!probe_is_on(thread, PROBE_COUNT) &&
	    ((thread->terms.word & WORD_EVENTS) ||
	     thread->terms.readers != thread->arena.audience)) {
		thread->next_trap_cycles = now + spanbpf_runtime.trap_cycles_max;
		return;
	}
	thread->flush_turn = !thread->flush_turn;
	if (thread->flush_turn)
		first = next_waiting(thread, SEARCH_NODES);
	if (first)
		spend(thread, now, report(thread, first));
	if (is_waiting(node) && now >= thread->next_trap_cycles)
		spend(thread, now, report(thread, node));
}

void spanbpf_report_all(struct thread *thread)
{
	struct arena_node *node;

	while (probe_is_on(thread, PROBE_COUNT) &&
	       (node = next_waiting(thread, thread->newest_node)))
		report(thread, node);
}
