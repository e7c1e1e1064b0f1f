/* SPDX-License-Identifier: MIT */
#include "runtime/memory/dummy_arena.h"

#include "runtime/state/process.h"

#include <errno.h>
#include <sys/mman.h>

static bool map_zeros(uintptr_t address, uint64_t bytes, int placement)
{
	int saved_errno = errno;
	void *memory = mmap((void *)address, bytes, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | placement, -1, 0);

	errno = saved_errno;
	return memory == (void *)address;
}

/* The founder's whole pool is missing. The children's is still needed, all but this one slot. */
static bool map_dummy_arena(const struct thread_arena *arena, bool parent_is_founder)
{
	const struct pool_shape *pool = &spanbpf_runtime.pools[POOL_FOUNDER];

	if (parent_is_founder)
		return map_zeros(pool->address, pool_bytes(pool), MAP_FIXED_NOREPLACE);
	return arena->slot &&
	       map_zeros((uintptr_t)arena->header, tier_bytes(arena->tier), MAP_FIXED);
}

void spanbpf_make_dummy_arena(struct thread *thread, bool parent_is_founder)
{
	struct thread_arena *arena = &thread->arena;
	uint64_t nodes = lower(thread->newest_node + 1, tier_layout(arena->tier).node_capacity);

	if (!map_dummy_arena(arena, parent_is_founder) || !arena->slot)
		return;
	/* These are the only pointers in an arena. */
	for (struct arena_node *node = arena->nodes; node < arena->nodes + nodes; node++)
		node->last_child = node->successor = node;
	/* No lease matches the arena now, and no thread of this process can take its slot. */
	arena->slot->state = SLOT_LEFT;
	arena->audience = UINT32_MAX;
	arena->newest_serial = arena->journal_cycles = 0;
	arena->holds_life = false;
	memset(thread->terms.listeners, 0, sizeof(thread->terms.listeners));
}
