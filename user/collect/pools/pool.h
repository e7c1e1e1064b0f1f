/* SPDX-License-Identifier: MIT */
/* Finds the arenas in a pool that count for one reader, and frees slots that nobody needs. */
#ifndef SPANBPF_COLLECT_POOLS_POOL_H
#define SPANBPF_COLLECT_POOLS_POOL_H

#include "collect/arena/arena_tree.h"
#include "collect/pools/audience.h"

#include <spanbpf/journal.h>

/* A slot whose audience has the reader's lease. */
struct open_slot {
	uint32_t number;
	struct arena_view view;
	struct slot *shared;
	struct journal journal; /* if the reader wants it, and the thread has one */
	uint32_t journal_number;
	/* Copied when it was opened. */
	uint64_t state, process_id, activated_cycles;
	uint32_t pid, tid;
	uint64_t alive_cycles; /* when its thread was last known to be alive */
	bool is_new;	       /* the caller clears this */
	bool has_died;	       /* its thread, and so its process, ended without leaving it */
	bool is_final;	       /* its counts will not change any more */
	bool is_spent;	       /* the caller has read those counts */
	/* For the caller. */
	struct arena_tree tree;
	uint64_t owners;
	bool is_checked; /* its calls reach the ledger */
	bool is_of_tracee;
	bool has_earlier_time; /* the time of its first spans from before it was taken has been
				  added */
	struct journal_head journal_read;
};

/* Start with all zeros. */
struct pool {
	const struct pool_reader *reader;
	const struct pool_shape *shape;
	int file; /* -1 in the program itself, which has the pool mapped */
	bool must_open_slots, reads_journals; /* the caller may set these after the open */
	struct pool_head *head;		      /* NULL until the pool is open */
	uint32_t slot_count;
	struct open_slot **by_number;
	struct open_slot **slots;
	size_t count, capacity;
	/* The slots that were taken, but not yet in use, at the last of the rare looks for those.
	 */
	uint64_t unused[POOL_BITMAP_WORDS];
	uint64_t journals[POOL_BITMAP_WORDS]; /* those of the open slots */
	uint64_t next_look_cycles;
	uint64_t untimed_calls; /* the head's count, as far as it has been reported */
	uint64_t damaged_slots; /* the caller reports and clears this */
};

/* How a scan tells which slots are final. */
struct scan {
	uint64_t now_cycles, second_cycles;
	bool has_ended;	   /* the pool's only process has ended */
	bool keeps_parked; /* for a second, so that a later thread can go on in one */
	bool keeps_blocks; /* a slot stays for as long as --alloc has blocks in use in it */
};

/* Call the release even on failure. */
int pool_open(struct pool *pool, const struct pool_reader *reader, const struct pool_shape *shape,
	      int file, struct error *error);
/* Frees the slots that no thread and no other reader needs. */
void pool_release(struct pool *pool);

/* Frees the spent slots, opens the new ones, and marks those that are final. */
int pool_scan(struct pool *pool, const struct scan *scan, struct error *error);
/* Only opens the new ones. */
int pool_find_new(struct pool *pool, struct error *error);
/* Returns how many calls have gone untimed for want of a slot, since the last call. */
uint64_t pool_take_untimed_calls(struct pool *pool);

/* Returns false if the address is outside the pool. `*slot` is NULL if that slot is not open. */
bool pool_find_node(const struct pool *pool, uint64_t address, const struct open_slot **slot,
		    size_t *node);

#endif
