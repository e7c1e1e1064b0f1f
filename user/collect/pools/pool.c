/* SPDX-License-Identifier: MIT */
#include "collect/pools/pool.h"

#include "base/array.h"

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
#define WARM_CALLS 256
/* A slot that is taken and not used for this long was taken by a thread that then died. */
#define UNUSED_SECONDS 5

/* Returns NULL on failure. */
static char *map_part(const struct pool *pool, uint64_t offset, uint64_t bytes)
{
	char *memory = (char *)pool->shape->address + offset;

	if (pool->file >= 0)
		memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, pool->file,
			      (off_t)offset);
	else if (pool->must_open_slots && mprotect(memory, bytes, PROT_READ | PROT_WRITE) != 0)
		return NULL;
	return memory == MAP_FAILED ? NULL : memory;
}

static void unmap_part(const struct pool *pool, const void *memory, uint64_t bytes)
{
	if (pool->file >= 0)
		munmap((void *)memory, bytes);
}

int pool_open(struct pool *pool, const struct pool_reader *reader, const struct pool_shape *shape,
	      int file, struct error *error)
{
	pool->reader = reader;
	pool->shape = shape;
	pool->file = file;
	pool->slot_count = pool_tier(pool->shape, SLOT_TIERS).first;
	pool->by_number = calloc(pool->slot_count + 1, sizeof(struct open_slot *));
	if (!pool->by_number)
		return error_no_memory(error);
	pool->head = (struct pool_head *)map_part(pool, 0, sizeof(*pool->head));
	if (!pool->head)
		return error_from_errno(error, "map its pool of arenas");
	pool_take_untimed_calls(pool);
	return 0;
}

uint64_t pool_take_untimed_calls(struct pool *pool)
{
	uint64_t calls = pool->head ? SHARED_READ(pool->head->untimed_calls[pool->reader->index]) -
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

static bool stays_warm(const struct pool *pool, uint32_t number, char *memory, bool is_journal)
{
	struct slot_position position = pool_slot(pool->shape, number);
	const struct journal_head *head = journal_in(memory, position.tier).head;

	return position.tier <= 1 &&
	       number - pool_tier(pool->shape, position.tier).first < WARM_SLOTS &&
	       (is_journal
			? SHARED_READ(head->calls) <= WARM_CALLS && !SHARED_READ(head->reports)
			: SHARED_READ(((struct arena_header *)memory)->nodes_used) <= WARM_NODES);
}

static bool give_back_pages(const struct pool *pool, uint32_t number, char *memory)
{
	struct slot_position position = pool_slot(pool->shape, number);

	return (pool->file < 0
			? madvise(memory, tier_bytes(position.tier), MADV_REMOVE)
			: fallocate(pool->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
				    (off_t)position.offset, (off_t)tier_bytes(position.tier))) == 0;
}

/*
 * Frees the slot, unless its state is no longer `state`. `memory` maps at least its first page.
 * Returns what its `journal` field held, or 0.
 */
static uint32_t wipe_one(struct pool *pool, uint32_t number, char *memory, uint64_t state)
{
	struct slot *slot = (struct slot *)(memory + SLOT_OFFSET);
	uint32_t journal = SHARED_READ(slot->journal);

	if (!change_state(slot, state, slot_state_as(state, SLOT_WIPING)))
		return 0;
	if (stays_warm(pool, number, memory, (state & SLOT_STAGE_MASK) == SLOT_JOURNAL) ||
	    !give_back_pages(pool, number, memory))
		__atomic_store_n(&slot->state, 0, __ATOMIC_RELEASE);
	clear_bit(pool, number);
	return journal;
}

static uint32_t wipe_unmapped(struct pool *pool, uint32_t number, uint64_t state)
{
	char *memory = map_part(pool, pool_slot(pool->shape, number).offset, SLOT_NAMES_OFFSET);
	uint32_t journal = memory ? wipe_one(pool, number, memory, state) : 0;

	if (memory)
		unmap_part(pool, memory, SLOT_NAMES_OFFSET);
	return journal;
}

/* Frees a slot with its journal. `memory` may be NULL. */
static void wipe(struct pool *pool, uint32_t number, char *memory, uint64_t state)
{
	uint32_t journal =
		memory ? wipe_one(pool, number, memory, state) : wipe_unmapped(pool, number, state);

	if (journal - 1 < pool->slot_count)
		wipe_unmapped(pool, journal - 1, slot_state_as(state, SLOT_JOURNAL));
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
	    !reader_others_are_in(pool->reader,
				  __atomic_and_fetch(&slot->unread, ~(1U << pool->reader->index),
						     __ATOMIC_ACQ_REL),
				  SHARED_READ(slot->newest_serial), open->pid) &&
	    (state & SLOT_STAGE_MASK) != SLOT_STARTING && !is_in_use(slot, state))
		wipe(pool, open->number, (char *)open->view.memory, state);
	unmap_part(pool, open->view.memory, open->view.layout.bytes);
	if (open->journal.head) {
		unmap_part(pool, (char *)open->journal.head - JOURNAL_HEAD_OFFSET,
			   tier_bytes(pool_slot(pool->shape, open->journal_number).tier));
		pool->journals[open->journal_number / 64] &= ~(1ULL << open->journal_number % 64);
	}
	arena_tree_release(&open->tree);
	pool->by_number[open->number] = NULL;
	pool->slots[index] = pool->slots[--pool->count];
	free(open);
}

/* The caller reports a journal that is missing. */
static void open_journal(struct pool *pool, struct open_slot *open, uint32_t number)
{
	struct slot_position position = pool_slot(pool->shape, number);
	char *memory = map_part(pool, position.offset, tier_bytes(position.tier));

	if (!memory)
		return;
	if (SHARED_READ(((struct slot *)(memory + SLOT_OFFSET))->state) !=
	    slot_state_as(open->state, SLOT_JOURNAL)) {
		unmap_part(pool, memory, tier_bytes(position.tier));
		return;
	}
	open->journal = journal_in(memory, position.tier);
	open->journal_number = number;
	pool->journals[number / 64] |= 1ULL << number % 64;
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
	memory = map_part(pool, position.offset, tier_bytes(position.tier));
	if (!memory)
		return error_from_errno(error, "map an arena");
	open = malloc(sizeof(*open));
	if (!open) {
		unmap_part(pool, memory, tier_bytes(position.tier));
		return error_no_memory(error);
	}
	if (pool->file >= 0)
		madvise(memory, tier_bytes(position.tier), MADV_DONTDUMP);
	shard = (const struct arena_shard *)(memory + SLOT_SHARD_OFFSET);
	*open = (struct open_slot){ .number = number,
				    .view = { .memory = memory,
					      .layout = tier_layout(position.tier),
					      .pool = pool->file,
					      .pool_offset = pool->file < 0 ? 0 : position.offset,
					      .resident_bytes = tier_bytes(position.tier),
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
	if (pool->reads_journals && copy->journal - 1 < pool->slot_count)
		open_journal(pool, open, copy->journal - 1);
	return open->tree.reader ? 0 : -1;
}

static bool copy_own_slot(const struct pool *pool, uint32_t number, struct slot *copy)
{
	char *memory = map_part(pool, pool_slot(pool->shape, number).offset, SLOT_NAMES_OFFSET);
	const struct slot *slot = memory ? (const struct slot *)(memory + SLOT_OFFSET) : NULL;
	uint64_t state = slot ? SHARED_READ(slot->state) : 0;

	if (state)
		memcpy(copy, slot, sizeof(*copy));
	return state && copy->state == state && copy->process_id == pool->reader->own_process_id;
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

	if (!(pool->file < 0 ? copy_own_slot(pool, number, &copy) : copy_slot(pool, number, &copy)))
		return 0;
	stage = copy.state & SLOT_STAGE_MASK;
	*is_unused = !copy.state;
	if (is_garbage(&copy)) {
		pool->damaged_slots++;
		wipe(pool, number, NULL, copy.state);
		return 0;
	}
	if (stage == SLOT_FREE || stage == SLOT_STARTING || stage == SLOT_WIPING ||
	    stage == SLOT_JOURNAL)
		return 0;
	if (may_open && reader_is_in(pool->reader, copy.unread, copy.newest_serial))
		return open_slot(pool, number, &copy, error);
	if (!is_in_use(&copy, copy.state) &&
	    !reader_others_are_in(pool->reader, copy.unread, copy.newest_serial, copy.pid))
		wipe(pool, number, NULL, copy.state);
	return 0;
}

static int look_at_taken(struct pool *pool, bool may_open, bool frees_unused, struct error *error)
{
	for (uint32_t word = 0; word * 64 < pool->slot_count; word++) {
		uint64_t unused = 0;

		for (uint64_t left = SHARED_READ(pool->head->taken[word]) & ~pool->journals[word];
		     left; left &= left - 1) {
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

int pool_find_new(struct pool *pool, struct error *error)
{
	return pool->head ? look_at_taken(pool, true, false, error) : 0;
}

void pool_release(struct pool *pool)
{
	struct error ignored; /* nothing is opened */

	while (pool->count)
		close_slot(pool, pool->count - 1);
	if (pool->head) {
		look_at_taken(pool, false, false, &ignored);
		unmap_part(pool, pool->head, sizeof(*pool->head));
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
