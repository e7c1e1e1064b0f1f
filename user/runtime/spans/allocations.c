/* SPDX-License-Identifier: MIT */
/*
 * libspanbpf_alloc calls these functions. The counts of allocations and bytes are exact. To know
 * what is still in use, a table remembers some blocks until they are freed: every large block, each
 * path's first blocks, and of the rest one block for about every SAMPLE_BYTES, which then stands
 * for that many bytes. With --stacks, those are also the blocks whose stacks are taken.
 */
#include "runtime/spans/allocations.h"

#include "runtime/calls/activation.h"
#include "runtime/spans/allocation_stacks.h"
#include "runtime/state/compiler.h"
#include "runtime/state/node.h"
#include "runtime/state/probes.h"
#include "runtime/state/process.h"
#include "runtime/state/thread.h"

#include <spanbpf/alloc_link.h>
#include <sys/mman.h>

#define SAMPLE_BYTES 16384
#define EXACT_ALLOCATIONS 4096
#define BUCKETS 16384
#define WAYS 16
/* A path's first blocks use only a bucket with fewer ways taken, to leave room for samples. */
#define EXACT_WAYS 4

/*
 * A way is one entry of a bucket. A thread gets the right to write a way by setting its bit in
 * `taken`, or by taking its address out. It gives that up by storing an address, or clearing the
 * bit.
 */
struct block_table {
	uint16_t taken[BUCKETS];
	uintptr_t addresses[BUCKETS][WAYS];
	struct block {
		uint64_t bytes : 48, count : 16; /* of all the blocks that it stands for */
		struct arena_node *node;
		const struct slot *slot;
		uint64_t state; /* of the slot, by which a later arena there is told apart */
	} blocks[BUCKETS][WAYS];
};

static uint32_t bucket_of(const void *address)
{
	return (uint32_t)((uintptr_t)address * PATH_KEY_ROOT >> 40) % BUCKETS;
}

/* Acquire: pairs with the release that put the address there, after its block. */
static bool take_address(uintptr_t *entry, uintptr_t address)
{
	return address && LOAD(*entry) == address &&
	       __atomic_compare_exchange_n(entry, &address, 0, false, __ATOMIC_ACQUIRE,
					   __ATOMIC_RELAXED);
}

/* A loader that counts allocations keeps an arena for as long as it has blocks in use. */
static bool has_arena(const struct block *block)
{
	const struct slot *slot = LOAD(block->slot);

	return slot && (LOAD(slot->state) ^ LOAD(block->state)) <= SLOT_STAGE_MASK;
}

/* Returns a free way, or one that holds a block whose arena is gone; or -1. */
static int take_way(struct block_table *table, uint32_t bucket)
{
	uint16_t taken = LOAD(table->taken[bucket]);

	while (taken != UINT16_MAX) {
		int way = __builtin_ctz(~(unsigned int)taken);

		/* Acquire: pairs with the release by which the way was given up. */
		if (__atomic_compare_exchange_n(&table->taken[bucket], &taken, taken | 1U << way,
						true, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
			return way;
	}
	for (int way = 0; way < WAYS; way++) {
		uintptr_t address =
			__atomic_load_n(&table->addresses[bucket][way], __ATOMIC_ACQUIRE);

		if (!has_arena(&table->blocks[bucket][way]) &&
		    take_address(&table->addresses[bucket][way], address))
			return way;
	}
	return -1;
}

/* Gaps between samples are random, so that they cannot fall in step with the program. */
static uint64_t sampled_bytes(struct thread *thread, struct arena_node *node, size_t bytes)
{
	uint64_t stands_for = 0;

	node->bytes_to_sample -= (int32_t)bytes;
	while (node->bytes_to_sample < 0) {
		uint64_t gap =
			SAMPLE_BYTES / 2 + key_mix(thread->random += PATH_KEY_ROOT) % SAMPLE_BYTES;

		node->bytes_to_sample += (int32_t)gap;
		stands_for += gap;
	}
	return stands_for;
}

static void allocated(void *address, size_t size)
{
	struct thread *thread = spanbpf_catch_up();
	struct block_table *table = spanbpf_runtime.blocks;
	uint32_t bucket = bucket_of(address);
	struct arena_node *node;
	uint64_t bytes = size, count;
	bool keeps_stacks;
	int way;

	thread = thread ? thread : spanbpf_start_unmarked_thread();
	if (!thread || !(thread->terms.flags_of_any & LEASE_COUNTS_ALLOCATIONS))
		return;
	note_hidden_libraries(thread);
	keeps_stacks = keeps_allocation_stacks(&thread->terms);
	node = thread_top[-1].node;
	if (!node || (node == thread->root && !keeps_stacks))
		return;
	ADD(node->allocations, 1);
	ADD(node->allocated_bytes, bytes);
	if (bytes < SAMPLE_BYTES && (node->allocations > EXACT_ALLOCATIONS ||
				     __builtin_popcount(LOAD(table->taken[bucket])) >= EXACT_WAYS))
		bytes = sampled_bytes(thread, node, bytes);
	if (!bytes)
		return;
	count = (bytes + size / 2) / size;
	if (keeps_stacks)
		node = spanbpf_sample_allocation(thread, count, bytes);
	if (!node)
		return;
	way = take_way(table, bucket);
	if (way < 0) {
		count_loss(thread, ARENA_LOSS_BLOCKS);
		return;
	}
	table->blocks[bucket][way].bytes = bytes;
	table->blocks[bucket][way].count = count;
	table->blocks[bucket][way].node = node;
	STORE(table->blocks[bucket][way].slot, thread->arena.slot);
	STORE(table->blocks[bucket][way].state, thread->arena.state);
	__atomic_fetch_add(&node->in_use_bytes, bytes, __ATOMIC_RELAXED);
	__atomic_fetch_add(&node->in_use_blocks, (uint32_t)count, __ATOMIC_RELAXED);
	__atomic_store_n(&table->addresses[bucket][way], (uintptr_t)address, __ATOMIC_RELEASE);
}

/* The address may be there twice, if it was freed between two attaches. */
static void freeing(void *address)
{
	struct block_table *table = spanbpf_runtime.blocks;
	uint32_t bucket = bucket_of(address);

	for (unsigned int ways = LOAD(table->taken[bucket]); ways; ways &= ways - 1) {
		int way = __builtin_ctz(ways);
		const struct block *block = &table->blocks[bucket][way];

		if (!take_address(&table->addresses[bucket][way], (uintptr_t)address))
			continue;
		if (has_arena(block)) {
			__atomic_fetch_sub(&block->node->in_use_bytes, (uint64_t)block->bytes,
					   __ATOMIC_RELAXED);
			__atomic_fetch_sub(&block->node->in_use_blocks, (uint32_t)block->count,
					   __ATOMIC_RELAXED);
		}
		__atomic_fetch_and(&table->taken[bucket], ~(1U << way), __ATOMIC_RELEASE);
	}
}

void spanbpf_link_allocations(struct alloc_link *link, const struct alloc_services *services)
{
	struct block_table *table;

	if (!link || !link->is_in_use())
		return;
	table = mmap(NULL, sizeof(*table), PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (table == MAP_FAILED)
		return;
	/* These nodes are the parent's, and a child must leave them alone. */
	if (madvise(table, sizeof(*table), MADV_WIPEONFORK) != 0) {
		munmap(table, sizeof(*table));
		return;
	}
	madvise(table, sizeof(*table), MADV_NOHUGEPAGE);
	spanbpf_runtime.blocks = table;
	spanbpf_runtime.alloc_services = services;
	link->allocated = allocated;
	link->freeing = freeing;
	__atomic_store_n(&link->gate, &spanbpf_semaphores, __ATOMIC_RELEASE);
}
