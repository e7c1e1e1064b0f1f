/* SPDX-License-Identifier: MIT */
#include "collect/runtimes/leased/pool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/*
 * The first slots of the small tiers keep their first pages when they are freed. That spares each
 * short-lived child the making of those pages, and the loader a walk of every process's page
 * tables.
 */
#define WARM_SLOTS 512
#define WARM_NODES 32
/* A slot that is taken and not used for this long was taken by a thread that then died. */
#define UNUSED_SECONDS 5

int pool_open(struct pool *pool, const struct held_lease *lease, enum pool_kind kind,
	      struct error *error)
{
	void *head;

	pool->lease = lease;
	pool->shape = &lease->file->header.pools[kind];
	pool->file = lease->file->pools[kind];
	pool->slot_count = pool_tier(pool->shape, SLOT_TIERS).first;
	pool->by_number = calloc(pool->slot_count + 1, sizeof(struct open_slot *));
	if (!pool->by_number)
		return error_no_memory(error);
	head = mmap(NULL, sizeof(*pool->head), PROT_READ | PROT_WRITE, MAP_SHARED, pool->file, 0);
	if (head == MAP_FAILED)
		return error_from_errno(error, "map its pool of arenas");
	pool->head = head;
	pool_take_untimed_calls(pool);
	return 0;
}

uint64_t pool_take_untimed_calls(struct pool *pool)
{
	uint64_t calls = pool->head ? SHARED_READ(pool->head->untimed_calls[pool->lease->index]) -
					      pool->untimed_calls
				    : 0;

	pool->untimed_calls += calls;
	pool->damaged_slots += calls > DELTA_MAX;
	return calls > DELTA_MAX ? 0 : calls;
}

static bool change_state(struct slot *slot, uint64_t from, uint64_t to)
{
	return __atomic_compare_exchange_n(&slot->state, &from, to, false, __ATOMIC_ACQ_REL,
					   __ATOMIC_ACQUIRE);
}

static void clear_bit(struct pool *pool, uint32_t number)
{
	__atomic_fetch_and(&pool->head->taken[number / 64], ~(1ULL << number % 64),
			   __ATOMIC_RELEASE);
}

/* Frees the slot, unless its state is no longer `state`. `memory` maps at least its first page. */
static void wipe(struct pool *pool, uint32_t number, char *memory, uint64_t state)
{
	struct slot_position position = pool_slot(pool->shape, number);
	struct slot *slot = (struct slot *)(memory + SLOT_OFFSET);

	if (!change_state(slot, state, slot_state_as(state, SLOT_WIPING)))
		return;
	if ((position.tier <= 1 &&
	     number - pool_tier(pool->shape, position.tier).first < WARM_SLOTS &&
	     SHARED_READ(((struct arena_header *)memory)->nodes_used) <= WARM_NODES) ||
	    fallocate(pool->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
		      (off_t)position.offset, (off_t)tier_bytes(position.tier)) != 0)
		__atomic_store_n(&slot->state, 0, __ATOMIC_RELEASE);
	clear_bit(pool, number);
}

static char *map_slot(const struct pool *pool, uint64_t offset, uint64_t bytes)
{
	char *memory =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, pool->file, (off_t)offset);

	return memory == MAP_FAILED ? NULL : memory;
}

/* Whether a thread may still count in the slot. */
static bool is_in_use(const struct slot *slot, uint64_t state)
{
	return (state & SLOT_STAGE_MASK) == SLOT_HELD && !slot_thread_has_died(slot);
}

static void close_slot(struct pool *pool, size_t index)
{
	struct open_slot *open = pool->slots[index];
	struct slot *slot = open->shared;
	uint64_t state = SHARED_READ(slot->state);

	/* Acquire and release: the last loader to let go sees that the others have. */
	if ((state ^ open->state) <= SLOT_STAGE_MASK &&
	    !lease_others_are_in(pool->lease,
				 __atomic_and_fetch(&slot->unread, ~(1U << pool->lease->index),
						    __ATOMIC_ACQ_REL),
				 SHARED_READ(slot->newest_serial)) &&
	    (state & SLOT_STAGE_MASK) != SLOT_STARTING && !is_in_use(slot, state))
		wipe(pool, open->number, (char *)open->view.memory, state);
	munmap((void *)open->view.memory, open->view.layout.bytes);
	arena_tree_release(&open->tree);
	pool->by_number[open->number] = NULL;
	pool->slots[index] = pool->slots[--pool->count];
	free(open);
}

static int open_slot(struct pool *pool, uint32_t number, const struct slot *copy,
		     struct error *error)
{
	struct slot_position position = pool_slot(pool->shape, number);
	const struct arena_shard *shard;
	struct open_slot *open;
	char *memory;

	/* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
	if (array_reserve(pool->slots, pool->capacity, pool->count + 1, error))
		return -1;
	memory = map_slot(pool, position.offset, tier_bytes(position.tier));
	if (!memory)
		return error_from_errno(error, "map an arena");
	open = malloc(sizeof(*open));
	if (!open) {
		munmap(memory, tier_bytes(position.tier));
		return error_no_memory(error);
	}
	madvise(memory, tier_bytes(position.tier), MADV_DONTDUMP);
	shard = (const struct arena_shard *)(memory + SLOT_SHARD_OFFSET);
	*open = (struct open_slot){ .number = number,
				    .view = { .memory = memory,
					      .layout = tier_layout(position.tier),
					      .pool = pool->file,
					      .pool_offset = position.offset,
					      .can_sample = true },
				    .shared = (struct slot *)(memory + SLOT_OFFSET),
				    .state = copy->state,
				    .process_id = copy->process_id,
				    .activated_cycles = SHARED_READ(shard->activated_cycles),
				    .pid = copy->pid,
				    .tid = SHARED_READ(shard->tid),
				    .is_new = true,
				    .tree.reader = arena_reader_new(error) };
	pool->slots[pool->count++] = pool->by_number[number] = open;
	return open->tree.reader ? 0 : -1;
}

/* Reads without a mapping, so that a hole stays one. Returns false if the slot is changing. */
static bool copy_slot(const struct pool *pool, uint32_t number, struct slot *copy)
{
	off_t offset = (off_t)(pool_slot(pool->shape, number).offset + SLOT_OFFSET);
	uint64_t state;

	return pread(pool->file, &state, sizeof(state), offset) == sizeof(state) &&
	       pread(pool->file, copy, sizeof(*copy), offset) == sizeof(*copy) &&
	       copy->state == state;
}

static void wipe_unopened(struct pool *pool, uint32_t number, uint64_t state)
{
	char *memory = map_slot(pool, pool_slot(pool->shape, number).offset, SLOT_NAMES_OFFSET);

	if (!memory)
		return;
	wipe(pool, number, memory, state);
	munmap(memory, SLOT_NAMES_OFFSET);
}

static bool is_garbage(const struct slot *slot)
{
	uint64_t stage = slot->state & SLOT_STAGE_MASK;

	return stage >= SLOT_STAGES || (stage == SLOT_FREE && slot->state) ||
	       (stage == SLOT_HELD && (slot->unread & ~slot->audience));
}

/* Looks at a slot that is taken and not open. Sets `*is_unused` if no thread has begun to use it.
 */
static int look_at(struct pool *pool, uint32_t number, bool may_open, bool *is_unused,
		   struct error *error)
{
	struct slot copy;
	uint64_t stage;

	if (!copy_slot(pool, number, &copy))
		return 0;
	stage = copy.state & SLOT_STAGE_MASK;
	*is_unused = !copy.state;
	if (is_garbage(&copy)) {
		pool->damaged_slots++;
		wipe_unopened(pool, number, copy.state);
		return 0;
	}
	if (stage == SLOT_FREE || stage == SLOT_STARTING || stage == SLOT_WIPING)
		return 0;
	if (may_open && lease_is_in(pool->lease, copy.unread, copy.newest_serial))
		return open_slot(pool, number, &copy, error);
	if (!is_in_use(&copy, copy.state) &&
	    !lease_others_are_in(pool->lease, copy.unread, copy.newest_serial))
		wipe_unopened(pool, number, copy.state);
	return 0;
}

static int look_at_taken(struct pool *pool, bool may_open, bool frees_unused, struct error *error)
{
	for (uint32_t word = 0; word * 64 < pool->slot_count; word++) {
		uint64_t unused = 0;

		for (uint64_t left = SHARED_READ(pool->head->taken[word]); left; left &= left - 1) {
			uint32_t number = word * 64 + (uint32_t)__builtin_ctzll(left);
			bool is_unused = false;

			if (number < pool->slot_count && !pool->by_number[number] &&
			    look_at(pool, number, may_open, &is_unused, error))
				return -1;
			unused |= (uint64_t)is_unused << number % 64;
		}
		/* A thread that was only slow still gets its slot, or else fails to and takes
		 * another. */
		if (frees_unused && (unused & pool->unused[word]))
			__atomic_fetch_and(&pool->head->taken[word], ~(unused & pool->unused[word]),
					   __ATOMIC_RELEASE);
		pool->unused[word] = frees_unused ? unused : unused & pool->unused[word];
	}
	return 0;
}

static bool has_blocks(const struct open_slot *open)
{
	const struct arena_node *nodes =
		(const void *)(open->view.memory + open->view.layout.nodes);

	/* Only the nodes of the last capture are known to be resident. */
	if (!arena_reader_is_current(open->tree.reader, &open->view))
		return !open->tree.capture.corrupt;
	for (size_t node = 1; node < open->tree.capture.node_count; node++)
		if (SHARED_READ(nodes[node].in_use_bytes))
			return true;
	return false;
}

static void judge(struct pool *pool, struct open_slot *open, const struct scan *scan)
{
	struct slot *slot = open->shared;
	uint64_t state = SHARED_READ(slot->state), stage = state & SLOT_STAGE_MASK;

	if ((state ^ open->state) > SLOT_STAGE_MASK) {
		pool->damaged_slots++;
		open->is_final = open->is_spent = true;
		return;
	}
	open->has_died |= scan->has_ended || (stage == SLOT_HELD && slot_thread_has_died(slot));
	if (stage == SLOT_HELD && !open->has_died)
		open->alive_cycles = scan->now_cycles;
	if (stage == SLOT_PARKED &&
	    (!scan->keeps_parked ||
	     scan->now_cycles - SHARED_READ(slot->seen_cycles) > scan->second_cycles) &&
	    change_state(slot, state, slot_state_as(state, SLOT_LEFT)))
		stage = SLOT_LEFT;
	open->is_final |=
		open->has_died || (stage == SLOT_LEFT && !(scan->keeps_blocks && has_blocks(open)));
}

/* The slots that a dead process had left are kept only for their blocks. */
static void spread_deaths(struct pool *pool)
{
	for (size_t kept = 0; kept < pool->count; kept++) {
		struct open_slot *open = pool->slots[kept];

		if ((SHARED_READ(open->shared->state) & SLOT_STAGE_MASK) != SLOT_LEFT)
			continue;
		for (size_t other = 0; !open->is_final && other < pool->count; other++)
			open->is_final = pool->slots[other]->has_died &&
					 pool->slots[other]->process_id == open->process_id;
	}
}

int pool_scan(struct pool *pool, const struct scan *scan, struct error *error)
{
	bool frees_unused = scan->now_cycles >= pool->next_look_cycles;

	if (!pool->head)
		return 0;
	for (size_t index = pool->count; index-- > 0;)
		if (pool->slots[index]->is_spent)
			close_slot(pool, index);
	if (frees_unused)
		pool->next_look_cycles = scan->now_cycles + UNUSED_SECONDS * scan->second_cycles;
	if (look_at_taken(pool, true, frees_unused, error))
		return -1;
	for (size_t index = 0; index < pool->count; index++)
		judge(pool, pool->slots[index], scan);
	if (scan->keeps_blocks)
		spread_deaths(pool);
	return 0;
}

void pool_release(struct pool *pool)
{
	struct error ignored; /* nothing is opened */

	while (pool->count)
		close_slot(pool, pool->count - 1);
	if (pool->head) {
		look_at_taken(pool, false, false, &ignored);
		munmap(pool->head, sizeof(*pool->head));
	}
	free(pool->by_number);
	free(pool->slots);
	*pool = (struct pool){ 0 };
}

bool pool_find_node(const struct pool *pool, uint64_t address, const struct open_slot **slot,
		    size_t *node)
{
	for (uint32_t tier = 0; pool->head && tier < SLOT_TIERS; tier++) {
		struct tier_range range = pool_tier(pool->shape, tier);
		uint64_t offset = address - pool->shape->address - range.offset;

		if (offset / tier_bytes(tier) >= range.count)
			continue;
		*slot = pool->by_number[range.first + offset / tier_bytes(tier)];
		*node = (offset % tier_bytes(tier) - tier_layout(tier).nodes) /
			sizeof(struct arena_node);
		return true;
	}
	return false;
}
