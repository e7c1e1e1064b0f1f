/* SPDX-License-Identifier: MIT */
/*
 * A pool is shared memory that is cut into slots. An active thread takes a slot for its arena, with
 * no system call, and the loader frees the slot once the thread has left it and it has been read.
 *
 *   pool:  head | slots of tier 0 | slots of tier 1 | ...
 *   slot:  arena_header | struct slot | one arena_shard | names | rows | nodes
 *
 * Each tier's slots are eight times as large as the last's. These layouts are part of
 * ARENA_VERSION.
 */
#ifndef SPANBPF_SLOTS_H
#define SPANBPF_SLOTS_H

#include <spanbpf/leases.h>

#include <pthread.h>
#include <stddef.h>

#define POOL_FILE_NAME ARENA_FILE_NAME
#define SLOT_TIERS 5U
#define POOL_SLOTS_MAX 8192U /* in one tier */
#define POOL_BITMAP_WORDS 288U

struct pool_head {
	uint64_t magic; /* with the version, so that an older loader asks for an upgrade */
	uint32_t version;
	uint32_t cursor; /* where the search for arenas that no loader wants goes on */
	/*
	 * The bell has a bit for each lease that has guests. A process maps this page just after
	 * its switch word, so that a loader which may not write to the process can still wake it.
	 */
	uint64_t bell;
	/* By lease: the calls of threads that had no arena. */
	uint64_t untimed_calls[LEASES];
	uint64_t taken[POOL_BITMAP_WORDS]; /* a bit for each slot */
};

/* The low bits of a slot's state. The rest is a number that tells its users apart. */
enum slot_stage {
	SLOT_FREE,
	SLOT_STARTING,
	SLOT_HELD,
	SLOT_PARKED, /* its thread has exited, and a later thread of that process may go on in it */
	SLOT_LEFT,
	SLOT_WIPING,
	SLOT_JOURNAL, /* it belongs to the slot that names it */
	SLOT_STAGES
};

#define SLOT_STAGE_MASK 7ULL

struct slot {
	uint64_t state; /* stored last, with release: a loader acquires it before the rest */
	uint64_t process_id;
	/*
	 * The audience is the leases that the arena counts for, and never changes. It has a bit for
	 * each entry of the table, which stands for no lease whose serial is above this one.
	 */
	uint64_t newest_serial;
	uint32_t audience;
	uint32_t unread; /* the audience, less the loaders that have read the arena's last counts */
	uint32_t pid;	 /* in its own PID namespace */
	uint32_t journal; /* the number of the slot with its journal, plus 1; or 0 */
	/*
	 * The innermost span that was open when the thread came here, and the leases that had not
	 * been told of it. Such a reader adds the earlier time, unless it has read the stack
	 * itself.
	 */
	uint32_t first_open_node, newcomers;
	uint64_t seen_cycles; /* a recent time at which its thread was alive */
	/* In the children's pool, the thread holds this robust mutex, so the kernel marks its
	 * death. */
	pthread_mutex_t life;
};

#define SLOT_OFFSET 192U
#define SLOT_SHARD_OFFSET 320U
#define SLOT_NAMES_OFFSET 512U

_Static_assert(sizeof(struct arena_header) <= SLOT_OFFSET &&
		       SLOT_OFFSET + sizeof(struct slot) <= SLOT_SHARD_OFFSET &&
		       SLOT_SHARD_OFFSET + sizeof(struct arena_shard) <= SLOT_NAMES_OFFSET,
	       "the parts of a slot do not overlap");

static inline uint64_t tier_bytes(uint32_t tier)
{
	return ARENA_BLOCK_BYTES << 3 * tier;
}

/* Each node comes with six rows and 64 bytes of names. */
static inline struct arena_layout tier_layout(uint32_t tier)
{
	uint32_t nodes = 64U << 3 * tier;

	return (struct arena_layout){ .shard_capacity = 1,
				      .node_capacity = nodes,
				      .row_capacity = 6 * nodes,
				      .name_capacity = 64 * nodes - SLOT_NAMES_OFFSET,
				      .shards = SLOT_SHARD_OFFSET,
				      .names = SLOT_NAMES_OFFSET,
				      .rows = 64ULL * nodes,
				      .nodes = 448ULL * nodes,
				      .bytes = tier_bytes(tier) };
}

/* The slots of one tier in a pool. For SLOT_TIERS, `first` and `offset` are the pool's totals. */
struct tier_range {
	uint32_t first, count;
	uint64_t offset;
};

static inline struct tier_range pool_tier(const struct pool_shape *shape, uint32_t tier)
{
	struct tier_range range = { 0, shape->smallest_slots, ARENA_BLOCK_BYTES };

	for (uint32_t below = 0; below < tier; below++) {
		range.first += range.count;
		range.offset += range.count * tier_bytes(below);
		range.count = shape->usual_slots >> 3 * below;
	}
	return range;
}

struct slot_position {
	uint32_t tier; /* SLOT_TIERS if the pool has no such slot */
	uint64_t offset;
};

static inline struct slot_position pool_slot(const struct pool_shape *shape, uint32_t number)
{
	for (uint32_t tier = 0; tier < SLOT_TIERS; tier++) {
		struct tier_range range = pool_tier(shape, tier);

		if (number - range.first < range.count)
			return (struct slot_position){
				tier, range.offset + (number - range.first) * tier_bytes(tier)
			};
	}
	return (struct slot_position){ SLOT_TIERS, 0 };
}

static inline uint64_t slot_state_as(uint64_t state, enum slot_stage stage)
{
	return (state & ~SLOT_STAGE_MASK) | stage;
}

/* The kernel sets FUTEX_OWNER_DIED in the first word of the mutex. */
static inline bool slot_thread_has_died(const struct slot *slot)
{
	return __atomic_load_n((const uint32_t *)&slot->life, __ATOMIC_ACQUIRE) & 0x40000000;
}

/* A number for a slot of either pool, as the report of a slow call gives it. */
#define SLOT_ID(pool, number) ((uint32_t)(number)*POOL_KINDS + (pool))

#endif
