/* SPDX-License-Identifier: MIT */
/* What arena_reader.c, which places nodes in the tree, shares with arena_deltas.c, which adds them
 * up. */
#ifndef SPANBPF_COLLECT_ARENA_ARENA_PASS_H
#define SPANBPF_COLLECT_ARENA_ARENA_PASS_H

#include "collect/arena/arena_reader.h"

/* No counter gains this much between two snapshots. */
#define GAIN_MAX (1ULL << 56)

enum node_state {
	NODE_UNSEEN,
	NODE_ROOT,
	NODE_PATH,
	NODE_LABEL,
	NODE_LEFT_OUT, /* a function that --include or --exclude has made part of its caller */
	NODE_CORRUPT
};

/* A node as of the last snapshot. */
struct node_record {
	enum node_state state;
	uint32_t parent, shard, depth, ledger;
	uint64_t key;
	struct tree_position place;
	uint32_t thread_path; /* what its place hangs from */
	uint32_t readings;    /* of its sample */
	bool was_open, has_id;
	bool is_mixed;	 /* see mixes_fibers */
	uint64_t id;	 /* of the open call, or one around it */
	bool needs_base; /* its time could not be read at the baseline */
	uint64_t cycles, row_copies, max_cycles, overhead_cycles, reported_calls, unbinned_calls;
	uint64_t calls, allocations, allocated_bytes, in_use_base; /* `calls` are the timed ones */
};

struct pass {
	struct arena_reader *reader;
	const struct arena_view *view;
	const struct capture *capture;
	enum snapshot_kind kind;
	double nanos_per_cycle;
	struct accumulator *accumulator;
	uint64_t corrupt;
	struct error *error;
	uint64_t mixed_calls;
};

/* Moves `*last` up to `now`, and returns by how much. */
static inline uint64_t advance(struct pass *pass, uint64_t *last, uint64_t now)
{
	uint64_t gain = now - *last;

	*last = now;
	if (gain <= GAIN_MAX)
		return gain;
	pass->corrupt++;
	return 0;
}

/* Adds what a node that has a place has gained since the last snapshot. */
int arena_deltas_apply(struct pass *pass, struct node_record *record,
		       const struct node_sample *sample, const struct arena_node *node);

#endif
