/* SPDX-License-Identifier: MIT */
/*
 * The private state of an arena's reader. arena_reader.c finds each node's path, and arena_deltas.c
 * adds the node's deltas to that path.
 */
#ifndef SPANBPF_COLLECT_ARENA_ARENA_PASS_H
#define SPANBPF_COLLECT_ARENA_ARENA_PASS_H

#include "collect/arena/arena_snapshot.h"
#include "collect/counters/stack_trace.h"

enum node_state {
	NODE_UNSEEN,
	NODE_ROOT,
	NODE_PATH,
	NODE_LABEL,
	/* A function that --include or --exclude has made part of its caller, or a parent's span.
	 */
	NODE_LEFT_OUT,
	NODE_STACK, /* of allocations; it has its parent's position */
	NODE_CORRUPT
};

/* What the reader knows of a node, as of the last snapshot. */
struct node_record {
	enum node_state state;
	uint32_t parent, shard, depth, ledger_entry;
	uint64_t key;
	struct tree_position position;
	uint32_t thread_path; /* the path of its thread under --per-thread, and otherwise 0 */
	uint32_t readings;    /* the value that its node_sample had */
	bool was_open, has_id;
	bool is_mixed;	 /* its thread has switched fibers without saying so */
	uint64_t id;	 /* of the open call, or of a call around it */
	bool needs_base; /* its time could not be read at the baseline */
	uint64_t cycles, row_copies, max_cycles, overhead_cycles, reported_calls, unbinned_calls;
	uint64_t calls; /* the timed ones */
	uint64_t allocations, allocated_bytes, in_use_base;
	uint32_t in_use_blocks_base;
	bool needs_trace;
	struct stack_trace *trace; /* of a stack's node, if stacks are wanted */
};

struct arena_reader {
	struct node_record *nodes;
	struct arena_row *rows;		/* as of the last snapshot */
	struct untimed_record *untimed; /* by node, once the program has sampled */
	uint64_t *gap_cycles;		/* by shard */
	struct histogram bins;		/* scratch space */
	size_t node_capacity, row_capacity, untimed_capacity, shard_capacity;
	uint64_t losses[ARENA_LOSS_KINDS], fiber_losses, wrong_tokens, generated_calls;
	uint64_t calibration_rounds;
	uint32_t nodes_known;
};

/* One pass over the nodes of a snapshot. */
struct pass {
	struct arena_reader *reader;
	const struct arena_snapshot *snapshot;
	const struct capture *capture;
	struct accumulator *accumulator;
	struct profile *window;
	double nanos_per_cycle;
	uint64_t calls, mixed_calls, corrupt; /* totals for the pass */
	struct error *error;
};

/*
 * Moves `*last` up to `now`, and returns the delta. A delta that is impossible counts as corrupt.
 */
static inline uint64_t advance(struct pass *pass, uint64_t *last, uint64_t now)
{
	uint64_t delta = now - *last;

	*last = now;
	if (delta <= DELTA_MAX)
		return delta;
	pass->corrupt++;
	return 0;
}

#endif
