/* SPDX-License-Identifier: MIT */
#include "collect/runtimes/leased/family_reading.h"

#include "base/now.h"
#include "collect/pools/slot_reading.h"
#include "collect/runtimes/leased/idle_threads.h"
#include "collect/runtimes/leased/invitees.h"
#include "collect/runtimes/leased/naming.h"

/* Finds out once what the later readings need to know of a slot's process. */
static void greet(struct leased_family *family, struct open_slot *slot)
{
	struct invitee *invitee = invitees_note_arena(family, slot);

	slot->is_new = false;
	if (invitee) {
		idle_threads_note_arena(invitee, slot);
		slot->pid = (uint32_t)invitee->pid;
	}
	slot->is_checked = family->links.probes || (invitee && invitee->links.probes);
	slot->is_of_tracee = invitee && invitee->tracee;
}

int family_find_new(struct leased_family *family, struct error *error)
{
	for (struct pool *pool = family->pools; pool < family->pools + POOL_KINDS; pool++) {
		if (pool_find_new(pool, error))
			return -1;
		for (size_t index = 0; index < pool->count; index++)
			if (pool->slots[index]->is_new)
				greet(family, pool->slots[index]);
	}
	return 0;
}

int family_scan(struct leased_family *family, struct error *error)
{
	const struct session_options *options = family->context->options;
	struct scan scan = { .now_cycles = span_clock_read(family_clock(family)),
			     .second_cycles =
				     (uint64_t)(NANOS_PER_SECOND * family_cycles_per_nano(family)),
			     .keeps_parked = !options->per_thread,
			     .keeps_blocks = options->alloc };
	bool has_ended = invitees_find_ended(family, scan.now_cycles);

	for (int kind = 0; kind < POOL_KINDS; kind++) {
		struct pool *pool = &family->pools[kind];

		scan.has_ended = kind == POOL_FOUNDER && family->founder_has_ended;
		if (pool_scan(pool, &scan, error))
			return -1;
		for (size_t index = 0; index < pool->count; index++) {
			if (pool->slots[index]->is_new)
				greet(family, pool->slots[index]);
			has_ended |= pool->slots[index]->is_final;
		}
	}
	return has_ended;
}

static bool is_included(const struct snapshot *snapshot, const struct open_slot *slot)
{
	return !slot->is_spent && (snapshot->kind == SNAPSHOT_ALL ||
				   (snapshot->kind == SNAPSHOT_LEAVE && slot->is_final));
}

static struct slot_reading reading_of(const struct leased_family *family,
				      const struct snapshot *snapshot)
{
	return (struct slot_reading){ .reader = &family->lease.reader,
				      .clock = family_clock(family),
				      .timebase = &family->context->timebase,
				      .accumulator = family->plan->accumulator,
				      .now_cycles = snapshot->now.cycles[family_clock(family)],
				      .first_id = family->first_id,
				      .blind_since_cycles = family->blind_since_cycles };
}

int family_capture(struct leased_family *family, const struct snapshot *snapshot,
		   struct error *error)
{
	const struct slot_reading reading = reading_of(family, snapshot);

	for (struct pool *pool = family->pools; pool < family->pools + POOL_KINDS; pool++)
		for (size_t index = 0; index < pool->count; index++)
			if (is_included(snapshot, pool->slots[index]) &&
			    !pool->slots[index]->is_final &&
			    slot_capture(pool->slots[index], &reading, error))
				return -1;
	return 0;
}

/* An arena passes to a later thread only when no other can be had. */
static int name_thread(struct leased_family *family, struct open_slot *slot, struct error *error)
{
	struct capture *capture = &slot->tree.capture;
	uint64_t arrivals;

	if (!capture->shard_count || capture->shards->owners == slot->owners)
		return 0;
	arrivals = capture->shards->owners - slot->owners;
	slot->owners = capture->shards->owners;
	capture->thread_paths[0] =
		family_thread_path(family, slot->process_id, capture->shards->tid, error);
	if (!capture->thread_paths[0])
		return -1;
	return accumulator_lose(family->plan->accumulator, LOSS_MIXED_THREADS,
				arrivals <= DELTA_MAX ? arrivals - 1 : 0, error);
}

/* A final arena holds still, so it is captured only now, and its copy is freed at once. */
static int apply_slot(struct leased_family *family, struct open_slot *slot,
		      const struct snapshot *snapshot, struct error *error)
{
	struct function_naming naming = { family, (pid_t)slot->pid };
	const struct slot_reading reading = reading_of(family, snapshot);

	if ((slot->is_final && slot_capture(slot, &reading, error)) ||
	    (accumulator_is_per_thread(reading.accumulator) && name_thread(family, slot, error)))
		return -1;
	return slot_apply(slot, &reading,
			  slot->is_checked ? family->plan->ledger : family->unchecked,
			  family_namer(&naming), error);
}

static int apply_pool(struct leased_family *family, struct pool *pool,
		      const struct snapshot *snapshot, struct error *error)
{
	for (size_t index = 0; index < pool->count; index++)
		if (is_included(snapshot, pool->slots[index]) &&
		    apply_slot(family, pool->slots[index], snapshot, error))
			return -1;
	return pool_apply_losses(pool, family->plan->accumulator, error);
}

int family_apply(struct leased_family *family, const struct snapshot *snapshot, struct error *error)
{
	uint64_t cycles = snapshot->now.cycles[family_clock(family)];

	if (snapshot_is_baseline(snapshot))
		return 0;
	for (struct pool *pool = family->pools; pool < family->pools + POOL_KINDS; pool++)
		if (apply_pool(family, pool, snapshot, error))
			return -1;
	for (struct invitee *invitee = family->invitees, *next; invitee; invitee = next) {
		next = invitee->next;
		if ((snapshot->kind == SNAPSHOT_ALL || invitee->has_ended) &&
		    idle_threads_apply(family, invitee, cycles, error))
			return -1;
		if (invitee->has_ended && !invitee->tracee)
			invitee_remove(family, invitee);
	}
	return 0;
}

static bool find_node(const struct leased_family *family, uint64_t address,
		      const struct open_slot **slot, size_t *node)
{
	return pool_find_node(&family->pools[POOL_FOUNDER], address, slot, node) ||
	       pool_find_node(&family->pools[POOL_CHILDREN], address, slot, node);
}

uint32_t family_path_at(const struct leased_family *family, const struct invitee *invitee,
			uint64_t span_address)
{
	const struct open_slot *slot = NULL;
	uint32_t path = 0;
	size_t node;

	if (find_node(family, span_address, &slot, &node) && slot)
		return arena_reader_path(slot->tree.reader, node);
	idle_threads_path_at(invitee, span_address, &path);
	return path;
}

bool family_is_yet_to_see(const struct leased_family *family, const struct invitee *invitee,
			  uint64_t span_address)
{
	const struct open_slot *slot;
	uint32_t path;
	size_t node;

	if (!find_node(family, span_address, &slot, &node))
		return false;
	if (!slot)
		return !idle_threads_path_at(invitee, span_address, &path);
	return !slot->is_spent && node >= arena_reader_nodes_known(slot->tree.reader);
}

uint64_t family_node_address(const struct leased_family *family, uint32_t slot_id, uint64_t node)
{
	const struct pool_shape *shape = &family->file.header.pools[slot_id % POOL_KINDS];
	struct slot_position position = pool_slot(shape, slot_id / POOL_KINDS);

	if (position.tier == SLOT_TIERS || node >= tier_layout(position.tier).node_capacity)
		return 0;
	return shape->address + position.offset + tier_layout(position.tier).nodes +
	       node * sizeof(struct arena_node);
}

bool family_is_current(const struct leased_family *family)
{
	for (const struct pool *pool = family->pools; pool < family->pools + POOL_KINDS; pool++)
		for (size_t index = 0; index < pool->count; index++)
			if (!arena_reader_is_current(pool->slots[index]->tree.reader,
						     &pool->slots[index]->view))
				return false;
	return true;
}
