/* SPDX-License-Identifier: MIT */
#include "runtime/memory/slots.h"

#include "runtime/memory/reserved.h"
#include "runtime/state/compiler.h"
#include "runtime/state/process.h"

/* How many slots a new child looks at, to free those that no loader will. */
#define RECYCLING_LOOKS 4

static const struct pool_shape *own_pool(void)
{
	return &spanbpf_runtime.pools[spanbpf_process.pool];
}

static struct pool_head *own_head(void)
{
	return (struct pool_head *)own_pool()->address;
}

/* Release: pairs with the acquire in take_bit. */
static void clear_bit(uint32_t number)
{
	__atomic_fetch_and(&own_head()->taken[number / 64], ~(1ULL << number % 64),
			   __ATOMIC_RELEASE);
}

/* Returns the lowest number from `first` whose bit this call has set, or one that is `end` or more.
 */
static uint32_t take_bit(uint32_t first, uint32_t end)
{
	uint64_t *taken = own_head()->taken;

	while (first < end) {
		uint64_t vacant = ~LOAD(taken[first / 64]) >> first % 64, bit;

		if (!vacant) {
			first += 64 - first % 64;
			continue;
		}
		first += (uint32_t)__builtin_ctzll(vacant);
		bit = 1ULL << first % 64;
		if (first < end &&
		    !(__atomic_fetch_or(&taken[first / 64], bit, __ATOMIC_ACQUIRE) & bit))
			break;
		first++;
	}
	return first;
}

/* Returns NULL if the slot cannot be made accessible. */
static char *open_slot(uint32_t number)
{
	struct slot_position position = pool_slot(own_pool(), number);
	char *memory = (char *)own_pool()->address + position.offset;

	return spanbpf_runtime.pools_are_open ||
			       number - pool_tier(own_pool(), position.tier).first <
				       first_open_slots(spanbpf_process.pool, position.tier) ||
			       spanbpf_open(memory, tier_bytes(position.tier))
		       ? memory
		       : NULL;
}

/* Acquire and release: whoever changes a slot's stage owns the slot, and sees all its last owner
 * did. */
static bool change_state(struct slot *slot, uint64_t from, uint64_t to)
{
	return __atomic_compare_exchange_n(&slot->state, &from, to, false, __ATOMIC_ACQ_REL,
					   __ATOMIC_RELAXED);
}

/* Neither locking a free mutex nor unlocking one that nobody waits for makes a system call. */
static void hold(struct thread_arena *arena)
{
	pthread_mutexattr_t robust;

	if (spanbpf_process.pool == POOL_CHILDREN) {
		pthread_mutexattr_init(&robust);
		pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
		if (pthread_mutex_init(&arena->slot->life, &robust) == 0)
			arena->holds_life = pthread_mutex_trylock(&arena->slot->life) == 0;
	}
	/* Release: a loader acquires the state before it reads the rest. */
	__atomic_store_n(&arena->slot->state, slot_state_as(arena->state, SLOT_HELD),
			 __ATOMIC_RELEASE);
}

static void let_go(struct thread_arena *arena, enum slot_stage stage)
{
	if (arena->holds_life)
		pthread_mutex_unlock(&arena->slot->life);
	arena->holds_life = false;
	/* Release: a loader that sees this stage has the arena's last counts. */
	__atomic_store_n(&arena->slot->state,
			 stage == SLOT_FREE ? 0 : slot_state_as(arena->state, stage),
			 __ATOMIC_RELEASE);
}

/* A slot may not have been wiped, so nothing in it is taken to be zero. */
static void set_up(struct thread_arena *arena, char *memory, uint32_t tid, uint32_t journal)
{
	const struct arena_layout layout = tier_layout(arena->tier);

	arena->header = (struct arena_header *)memory;
	arena->nodes = (struct arena_node *)(memory + layout.nodes);
	arena->rows = (struct arena_row *)(memory + layout.rows);
	arena->names = memory + layout.names;
	arena->rows_used = 1;
	arena->name_bytes_used = 8;
	*arena->header = (struct arena_header){ .shards_used = 1, .nodes_used = 1, .rows_used = 1 };
	*arena_shard_of(arena) = (struct arena_shard){
		.tid = tid, .state_changes = 1, .activated_cycles = arena->born_cycles, .owners = 1
	};
	*arena->slot = (struct slot){ .state = arena->state,
				      .process_id = spanbpf_process.identity.id,
				      .newest_serial = arena->newest_serial,
				      .audience = arena->audience,
				      .unread = arena->audience,
				      .pid = spanbpf_process.identity.pid,
				      .journal = journal,
				      .seen_cycles = arena->born_cycles };
	hold(arena);
}

/* Under bpftrace alone no loader frees the arenas of dead children, so later children do. */
static void recycle(uint32_t tier)
{
	struct tier_range range = pool_tier(own_pool(), tier);
	struct pool_head *head = own_head();

	for (int look = 0; look < RECYCLING_LOOKS; look++) {
		uint32_t index = __atomic_fetch_add(&head->cursor, 1, __ATOMIC_RELAXED),
			 number = range.first + index;
		char *memory = index < range.count && LOAD(head->taken[number / 64]) >> number % 64
				       ? open_slot(number)
				       : NULL;
		struct slot *slot;
		uint64_t state;

		if (!memory) {
			STORE(head->cursor, 0);
			continue;
		}
		slot = (struct slot *)(memory + SLOT_OFFSET);
		state = __atomic_load_n(&slot->state, __ATOMIC_ACQUIRE);
		if ((state & SLOT_STAGE_MASK) == SLOT_HELD && !LOAD(slot->audience) &&
		    slot_thread_has_died(slot) && change_state(slot, state, 0))
			clear_bit(number);
	}
}

struct taken_slot {
	char *memory; /* NULL if none could be had */
	uint32_t number, tier;
};

static struct taken_slot take_in_tier(uint32_t tier, uint64_t state, bool may_open)
{
	struct tier_range range = pool_tier(own_pool(), tier);
	uint32_t open = first_open_slots(spanbpf_process.pool, tier);
	uint32_t end = range.first + (may_open || range.count < open ? range.count : open);

	for (uint32_t number = take_bit(range.first, end); number < end;
	     number = take_bit(number + 1, end)) {
		char *memory = open_slot(number);

		if (!memory) {
			clear_bit(number);
			break;
		}
		/* If this fails, a child has overwritten the slot, and a loader will wipe it. */
		if (change_state((struct slot *)(memory + SLOT_OFFSET), 0, state))
			return (struct taken_slot){ memory, number, tier };
	}
	return (struct taken_slot){ 0 };
}

/* A larger slot that is open comes before one that needs a system call. */
static struct taken_slot take_from_tier(uint32_t least, uint64_t state, bool prefers_open)
{
	struct taken_slot taken = { 0 };

	for (int may_open = !prefers_open; may_open <= 1; may_open++)
		for (uint32_t tier = least; !taken.memory && tier < SLOT_TIERS; tier++)
			taken = take_in_tier(tier, state, may_open);
	return taken;
}

/* Returns the number of its slot plus 1, or 0. */
static uint32_t take_journal(struct thread_arena *arena, uint32_t flags)
{
	uint64_t state = slot_state_as(arena->state, SLOT_JOURNAL);
	struct taken_slot taken = take_from_tier(1, state, false);

	if (!taken.memory)
		taken = take_in_tier(0, state, true);
	if (!taken.memory)
		return 0;
	arena->journal = journal_in(taken.memory, taken.tier);
	*arena->journal.head = (struct journal_head){ 0 };
	if (flags & LEASE_JOURNALS_CALLS)
		arena->journal_cycles =
			spanbpf_runtime.cycles_per_milli * JOURNAL_CALL_NANOS / 1000000;
	return taken.number + 1;
}

bool spanbpf_slot_take(const struct thread *thread, uint32_t tier, uint64_t now,
		       struct thread_arena *arena)
{
	struct process *process = &spanbpf_process;
	uint64_t claim = __atomic_add_fetch(&process->claims, 1, __ATOMIC_RELAXED);
	uint32_t flags = thread->terms.flags_of_any;
	struct taken_slot taken;

	if (!process->may_take_slots)
		return false;
	*arena =
		(struct thread_arena){ .state = slot_state_as(key_mix(process->identity.id + claim),
							      SLOT_STARTING),
				       .newest_serial = thread->terms.newest_serial,
				       .born_cycles = now,
				       .audience = thread->terms.leases };
	if (!arena->audience && process->pool == POOL_CHILDREN)
		recycle(tier);
	taken = take_from_tier(tier, arena->state, !spanbpf_runtime.pools_are_open);
	if (!taken.memory)
		return false;
	arena->slot = (struct slot *)(taken.memory + SLOT_OFFSET);
	arena->number = taken.number;
	arena->tier = taken.tier;
	set_up(arena, taken.memory, thread->identity.tid,
	       flags & (LEASE_JOURNALS_CALLS | LEASE_JOURNALS_SLOW_CALLS)
		       ? take_journal(arena, flags)
		       : 0);
	return true;
}

void spanbpf_slot_leave(struct thread_arena *arena)
{
	let_go(arena, arena->audience ? SLOT_LEFT : SLOT_FREE);
	if (!arena->audience)
		clear_bit(arena->number);
	arena->slot = NULL;
}

void spanbpf_slot_park(struct thread_arena *arena, uint64_t now)
{
	if (!arena->audience) {
		spanbpf_slot_leave(arena);
		return;
	}
	STORE(arena->slot->seen_cycles, now);
	let_go(arena, SLOT_PARKED);
}

bool spanbpf_slot_unpark(struct thread_arena *arena)
{
	if (!change_state(arena->slot, slot_state_as(arena->state, SLOT_PARKED), arena->state))
		return false;
	hold(arena);
	return true;
}

void spanbpf_count_untimed_call(uint32_t leases)
{
	/* Relaxed: these are only counters. */
	for (struct pool_head *head = own_head(); head && leases; leases &= leases - 1)
		__atomic_fetch_add(&head->untimed_calls[__builtin_ctz(leases)], 1,
				   __ATOMIC_RELAXED);
}
