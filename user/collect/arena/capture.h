/* SPDX-License-Identifier: MIT */
/*
 * A capture is a quick copy of an arena's counters, taken while the application keeps running. Each
 * value is read atomically. The copy is quick so that all the values are of nearly the same moment.
 */
#ifndef SPANBPF_COLLECT_ARENA_CAPTURE_H
#define SPANBPF_COLLECT_ARENA_CAPTURE_H

#include "base/error.h"

#include <spanbpf/arena.h>
#include <stddef.h>

/* A mapped arena, whose layout has been checked against the size of the mapping. */
struct arena_view {
	const char *memory;
	struct arena_layout layout;
	uint64_t resident_bytes; /* a pool that claims to use more than this is not read */
	/* For a slot, in place of that: its pool's file, and where it begins there. Else zeros. */
	int pool;
	uint64_t pool_offset;
	bool can_sample; /* if so, the nodes are mapped for writing */
};

struct node_sample {
	uint64_t cycles;       /* including the open call's time so far */
	uint64_t start_cycles; /* of the open call */
	uint64_t max_cycles, overhead_cycles, reported_calls, unbinned_calls;
	uint64_t calls;		/* only the timed calls */
	uint64_t calls_copied;	/* the node's count when its rows were last copied whole */
	uint64_t row_copies;	/* how often the rows have been copied */
	uint64_t copied_powers; /* a bit for each row that the node had at that copy */
	uint64_t activity;	/* a sum of its counters, which any call changes */
	uint32_t parent;
	uint32_t readings; /* how often the node has been read rather than skipped */
	/*
	 * Whether no call has entered the node since it was last read. If so, none has entered its
	 * children.
	 */
	bool is_still;
	bool ready, open;
	bool blurred; /* the node changed too fast to read, so `cycles` is not valid */
};

/* A node's part in sampled timing. */
struct grant_sample {
	uint64_t untimed;      /* a copy of the node's `untimed` */
	uint64_t since_cycles; /* when an open untimed call was first seen */
	uint64_t grants, granted_cycles, variance;
};

struct capture {
	uint64_t now_cycles;
	/*
	 * The caller sets these to date single calls: their process, and the time of `now_cycles`.
	 */
	uint32_t pid;
	int64_t now_unix_nanos;
	struct node_sample *nodes;
	struct grant_sample *grants; /* by node; NULL until the program has sampled */
	struct arena_row *rows;
	struct arena_shard *shards;
	/* By shard, and set by the caller: the path that the shard's tree goes under. */
	uint32_t *thread_paths;
	size_t node_count, row_count, shard_count;
	size_t grant_capacity, node_capacity, row_capacity, shard_capacity, thread_path_capacity;
	uint64_t losses[ARENA_LOSS_KINDS], fiber_losses, wrong_tokens, generated_calls,
		hidden_libraries;
	bool corrupt;
};

/* Reads a word that the application may be writing. Acquire: pairs with the runtime's releases. */
#define SHARED_READ(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)

/* No counter grows by this much between two snapshots. */
#define DELTA_MAX (1ULL << 56)

#define CACHE_LINE_BYTES 64
/* How many nodes ahead a pass prefetches. It prefetches their rows half as far ahead. */
#define PREFETCH_NODES 8

static inline void prefetch_bytes(const void *start, size_t bytes)
{
	for (size_t offset = 0; offset < bytes; offset += CACHE_LINE_BYTES)
		__builtin_prefetch((const char *)start + offset);
	__builtin_prefetch((const char *)start + bytes - 1);
}

/* Prefetches the rows that a node had at its last reading, in the capture and in `others`. */
void capture_prefetch_rows(const struct capture *capture, const struct arena_node *nodes,
			   size_t index, const struct arena_row *others);

/* Open calls are timed up to `now_cycles`, which is read before this is called. */
int capture_take(struct capture *capture, const struct arena_view *view, uint64_t now_cycles,
		 struct error *error);
/* Copies only the shards, which is enough to find the threads. */
int capture_take_shards(struct capture *capture, const struct arena_view *view,
			struct error *error);
/*
 * Call this between captures. It notes the untimed calls that are open, and takes back every grant,
 * so that no path goes untimed for long after it has become slow or rare.
 */
int capture_take_back_grants(struct capture *capture, const struct arena_view *view,
			     uint64_t now_cycles, struct error *error);
void capture_release(struct capture *capture);

#endif
