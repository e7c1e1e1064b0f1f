/* SPDX-License-Identifier: MIT */
/*
 * A quick copy of an arena's counters, taken while the application runs on. Each value is whole
 * by itself; the copy is quick so that they are also of nearly the same moment.
 */
#ifndef SPANBPF_COLLECT_ARENA_CAPTURE_H
#define SPANBPF_COLLECT_ARENA_CAPTURE_H

#include "base/error.h"

#include <spanbpf/arena.h>
#include <stddef.h>

/* An arena, mapped. The layout has been checked against the size of the mapping. */
struct arena_view {
	const char *memory;
	struct arena_layout layout;
	uint64_t resident_bytes; /* a pool that claims more is lying, and is not read */
	bool can_sample;	 /* and so its nodes are mapped for writing */
};

struct node_sample {
	uint64_t cycles;       /* with the open call's so far */
	uint64_t start_cycles; /* of the open call */
	uint64_t max_cycles, overhead_cycles, reported_calls, unbinned_calls;
	uint64_t calls;		/* timed ones */
	uint64_t calls_copied;	/* the node's count when its rows were last copied whole */
	uint64_t row_copies;	/* how often they have been copied */
	uint64_t copied_powers; /* a bit for each of its rows that they had then */
	uint64_t activity;	/* a sum of its counters, which any call changes */
	uint32_t parent;
	uint32_t readings; /* how often it has been read, and not passed over */
	bool is_still; /* no call has been in it since it was last read; so none below it either */
	bool ready, open;
	bool blurred; /* it changed too fast to read: `cycles` is not valid */
};

/* A node's part in sampled timing. */
struct grant_sample {
	uint64_t untimed;      /* the node's word */
	uint64_t since_cycles; /* when that was first seen, if it tells of an open call */
	uint64_t grants, granted_cycles, variance;
};

struct capture {
	uint64_t now_cycles;
	/* Set by the caller, to tell of single calls: whose they are, and when `now_cycles` was. */
	uint32_t pid;
	int64_t now_unix_nanos;
	struct node_sample *nodes;
	struct grant_sample *grants; /* by node; NULL until the program has sampled */
	struct arena_row *rows;
	struct arena_shard *shards;
	uint32_t *thread_paths; /* by shard, set by the caller: the path that its tree hangs from */
	size_t node_count, row_count, shard_count;
	size_t grant_capacity, node_capacity, row_capacity, shard_capacity, thread_path_capacity;
	uint64_t losses[ARENA_LOSS_KINDS], fiber_losses;
	bool corrupt;
};

/* Reads a word that the application may be writing. Acquire: pairs with the runtime's releases. */
#define SHARED_READ(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)

/* No counter grows by this much between two snapshots. */
#define DELTA_MAX (1ULL << 56)

#define CACHE_LINE_BYTES 64
/* How far ahead a pass asks for a node; and half as far for the rows that the node names. */
#define PREFETCH_NODES 8

static inline void prefetch_bytes(const void *start, size_t bytes)
{
	for (size_t offset = 0; offset < bytes; offset += CACHE_LINE_BYTES)
		__builtin_prefetch((const char *)start + offset);
	__builtin_prefetch((const char *)start + bytes - 1);
}

/* Those that a node had at its last reading: the capture's, and the same ones of `others`. */
void capture_prefetch_rows(const struct capture *capture, const struct arena_node *nodes,
			   size_t index, const struct arena_row *others);

/* Open calls are timed up to `now_cycles`, which is read before this is called. */
int capture_take(struct capture *capture, const struct arena_view *view, uint64_t now_cycles,
		 struct error *error);
/* Copies only the shards, which is enough to find the threads. */
int capture_take_shards(struct capture *capture, const struct arena_view *view,
			struct error *error);
/*
 * Between captures: notes the untimed calls that are open, and takes back every grant, so that no
 * path goes untimed for long after it has grown slow or rare.
 */
int capture_take_back_grants(struct capture *capture, const struct arena_view *view,
			     uint64_t now_cycles, struct error *error);
void capture_release(struct capture *capture);

#endif
