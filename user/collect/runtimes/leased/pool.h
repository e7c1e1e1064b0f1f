/* SPDX-License-Identifier: MIT */
/* Finds the arenas in a pool that count for this loader, and frees slots that nobody needs. */
#ifndef SPANBPF_COLLECT_RUNTIMES_LEASED_POOL_H
#define SPANBPF_COLLECT_RUNTIMES_LEASED_POOL_H

#include "collect/runtimes/common/arena_tree.h"
#include "collect/runtimes/leased/lease.h"

/* A slot whose audience has this loader's lease. */
struct open_slot {
	uint32_t number;
	struct arena_view view;
	struct slot *shared;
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
};

/* Start with all zeros. */
struct pool {
	const struct held_lease *lease;
	const struct pool_shape *shape;
	int file;
	struct pool_head *head; /* NULL until the pool is open */
	uint32_t slot_count;
	struct open_slot **by_number;
	struct open_slot **slots;
	size_t count, capacity;
	/* The slots that were taken, but not yet in use, at the last of the rare looks for those.
	 */
	uint64_t unused[POOL_BITMAP_WORDS];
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
int pool_open(struct pool *pool, const struct held_lease *lease, enum pool_kind kind,
	      struct error *error);
/* Frees the slots that no thread and no other loader needs. */
void pool_release(struct pool *pool);

/* Frees the spent slots, opens the new ones, and marks those that are final. */
int pool_scan(struct pool *pool, const struct scan *scan, struct error *error);
/* Returns how many calls have gone untimed for want of a slot, since the last call. */
uint64_t pool_take_untimed_calls(struct pool *pool);

/* Returns false if the address is outside the pool. `*slot` is NULL if that slot is not open. */
bool pool_find_node(const struct pool *pool, uint64_t address, const struct open_slot **slot,
		    size_t *node);

#endif
