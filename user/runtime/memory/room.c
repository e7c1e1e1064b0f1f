/* SPDX-License-Identifier: MIT */
#include "runtime/memory/room.h"

#include "runtime/state/compiler.h"
#include "runtime/state/process.h"

/* Paths, summed over the live threads of a process. */
#define LIVE_NODES_MAX (ARENA_NODES / 8 * 7)
/* A thing is old after the first of these if a window has ended since, and else after the second.
 */
#define OLD_MILLIS_MIN 1000
#define OLD_MILLIS_MAX 10000
/* An arena lasts at least a millisecond for this many nodes, which bounds the cost of remaking it.
 */
#define NODES_A_MILLI 10
/* What a new arena must have for each span that is open. */
#define NODES_A_FRAME 8

static void mark_full(struct thread *thread)
{
	thread->arena.is_full = true;
	stop_fast_path(thread);
}

/* The top tier is as large as the limit on paths, so that limit comes first there. */
static bool has_room(struct thread *thread, uint64_t wanted, uint64_t capacity, bool from_reserve)
{
	if (wanted > (thread->arena.tier + 1 < SLOT_TIERS ? capacity / 4 * 3 : capacity / 8 * 7))
		mark_full(thread);
	return wanted <= (from_reserve ? capacity : capacity / 8 * 7);
}

/*
 * The count starts afresh with each new lease, so that the sleeping threads of an earlier attach do
 * not hold it down. It is relaxed, since a race only blurs the limit.
 */
static void add_live_nodes(const struct thread *thread, uint32_t nodes)
{
	struct process *process = &spanbpf_process;
	uint64_t serial = LOAD(process->budget_serial);

	if (serial < thread->arena.newest_serial &&
	    __atomic_compare_exchange_n(&process->budget_serial, &serial,
					thread->arena.newest_serial, false, __ATOMIC_RELAXED,
					__ATOMIC_RELAXED))
		STORE(process->live_nodes, 0);
	if (LOAD(process->budget_serial) == thread->arena.newest_serial)
		__atomic_fetch_add(&process->live_nodes, nodes, __ATOMIC_RELAXED);
}

void spanbpf_charge_nodes(struct thread *thread)
{
	add_live_nodes(thread, thread->newest_node);
}

void spanbpf_refund_nodes(struct thread *thread)
{
	add_live_nodes(thread, -thread->newest_node);
}

static bool is_over_limit(void)
{
	return (int32_t)LOAD(spanbpf_process.live_nodes) >=
	       (int32_t)(LIVE_NODES_MAX >> spanbpf_runtime.shrink);
}

uint32_t spanbpf_take_node(struct thread *thread, bool from_reserve)
{
	uint32_t index = thread->newest_node + 1;

	if (!has_room(thread, index + 1, tier_layout(thread->arena.tier).node_capacity,
		      from_reserve))
		return 0;
	if (!from_reserve && is_over_limit()) {
		mark_full(thread);
		return 0;
	}
	add_live_nodes(thread, 1);
	memset(&thread->arena.nodes[index], 0, sizeof(struct arena_node));
	/* Release: the loader reads no node above this count, and no stale one below it. */
	__atomic_store_n(&thread->arena.header->nodes_used, index + 1, __ATOMIC_RELEASE);
	return thread->newest_node = index;
}

uint32_t spanbpf_take_row(struct thread *thread)
{
	struct thread_arena *arena = &thread->arena;

	if (!has_room(thread, arena->rows_used + 1, tier_layout(arena->tier).row_capacity, true))
		return 0;
	memset(&arena->rows[arena->rows_used], 0, sizeof(struct arena_row));
	/* Release: as for a node. */
	__atomic_store_n(&arena->header->rows_used, arena->rows_used + 1, __ATOMIC_RELEASE);
	return arena->rows_used++;
}

uint32_t spanbpf_take_name_bytes(struct thread *thread, uint32_t bytes, bool from_reserve)
{
	struct thread_arena *arena = &thread->arena;
	uint32_t offset = arena->name_bytes_used;

	if (!has_room(thread, offset + bytes, tier_layout(arena->tier).name_capacity, from_reserve))
		return 0;
	memset(arena->names + offset, 0, bytes);
	arena->name_bytes_used += bytes;
	return offset;
}

static uint32_t tier_for_frames(const struct thread *thread, uint32_t tier)
{
	while (tier_layout(tier).node_capacity < NODES_A_FRAME * (thread_top - thread->frames))
		tier++;
	return tier;
}

/* Most threads never outgrow tier 1. Where slots must be opened, more are open in tier 0. */
uint32_t spanbpf_first_tier(const struct thread *thread)
{
	return tier_for_frames(thread, spanbpf_runtime.pools_are_open && !spanbpf_runtime.shrink);
}

bool spanbpf_is_old(const struct thread *thread, uint64_t since_cycles, uint64_t cost_millis,
		    uint64_t now)
{
	uint64_t millis =
		thread->terms.window_cycles > since_cycles ? OLD_MILLIS_MIN : OLD_MILLIS_MAX;

	return now > since_cycles + (millis + cost_millis) * spanbpf_runtime.cycles_per_milli;
}

/* A new arena starts empty, so a move also drops the paths and names that have gone out of use. */
uint32_t spanbpf_next_tier(const struct thread *thread, uint64_t now)
{
	const struct thread_arena *arena = &thread->arena;

	if (arena->older_nodes > thread->newest_node / 2 ||
	    spanbpf_is_old(thread, arena->born_cycles, thread->newest_node / NODES_A_MILLI, now))
		return tier_for_frames(thread, arena->tier);
	return is_over_limit() ? SLOT_TIERS : arena->tier + 1;
}
