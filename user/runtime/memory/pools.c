/* SPDX-License-Identifier: MIT */
#include "runtime/memory/pools.h"

#include "runtime/memory/reserved.h"
#include "runtime/state/compiler.h"
#include "runtime/state/process.h"

/* Also opens every row that the nodes can need, so that no later call makes a system call. */
static bool commit_nodes(uint64_t count)
{
	struct process *process = &spanbpf_process;
	uint64_t rows = lower(count * ARENA_NODE_ROWS, spanbpf_runtime.layout.row_capacity);

	return spanbpf_commit(process->nodes, &process->node_bytes,
			      count * sizeof(struct arena_node)) &&
	       spanbpf_commit(process->rows, &process->row_bytes, rows * sizeof(struct arena_row));
}

void spanbpf_open_pools(char *arena, const struct arena_layout *layout)
{
	struct process *process = &spanbpf_process;
	uint64_t nodes = lower(FIRST_NODES, layout->node_capacity);

	if (spanbpf_open_whole(arena, layout->bytes)) {
		process->shard_bytes = layout->nodes - layout->shards;
		process->node_bytes = layout->rows - layout->nodes;
		process->row_bytes = layout->names - layout->rows;
		process->name_bytes = layout->bytes - layout->names;
		return;
	}
	spanbpf_commit(process->shards, &process->shard_bytes,
		       FIRST_THREADS * sizeof(struct arena_shard));
	commit_nodes(nodes);
	spanbpf_commit(process->names, &process->name_bytes, ARENA_BLOCK_BYTES);
}

/* Relaxed: the counter only divides the pool. Other stores publish what is put there. */
static uint32_t take(uint32_t *used, uint32_t amount, uint32_t capacity)
{
	uint32_t first = LOAD(*used);

	do {
		if (first > capacity || amount > capacity - first)
			return 0;
	} while (!__atomic_compare_exchange_n(used, &first, first + amount, true, __ATOMIC_RELAXED,
					      __ATOMIC_RELAXED));
	return first;
}

struct arena_shard *spanbpf_claim_shard(uint32_t index, uint64_t freed_by)
{
	struct process *process = &spanbpf_process;
	struct arena_shard *shard = &process->shards[index];
	uint32_t used = LOAD(process->header->shards_used);

	if (!spanbpf_commit(process->shards, &process->shard_bytes, (index + 1) * sizeof(*shard)))
		return NULL;
	/* Acquire: pairs with the release by which the last owner gave it up. */
	if (LOAD(shard->taken) || LOAD(shard->freed_cycles) > freed_by ||
	    __atomic_exchange_n(&shard->taken, 1, __ATOMIC_ACQUIRE))
		return NULL;
	while (used <= index &&
	       !__atomic_compare_exchange_n(&process->header->shards_used, &used, index + 1, true,
					    __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		;
	return shard;
}

/* The last eighth of the pool is kept for roots and [other]. */
uint32_t spanbpf_take_node(bool from_reserve)
{
	const struct arena_layout *layout = &spanbpf_runtime.layout;
	struct process *process = &spanbpf_process;
	uint32_t index = take(&process->header->nodes_used, 1,
			      from_reserve ? layout->node_capacity : layout->node_capacity / 8 * 7);

	return index && commit_nodes(index + 1ULL) ? index : 0;
}

uint32_t spanbpf_take_row(void)
{
	struct process *process = &spanbpf_process;

	return take(&process->header->rows_used, 1,
		    (uint32_t)(LOAD(process->row_bytes) / sizeof(struct arena_row)));
}

uint32_t spanbpf_take_name_bytes(uint32_t bytes)
{
	struct process *process = &spanbpf_process;
	uint32_t offset = take(&process->header->name_bytes_used, bytes,
			       spanbpf_runtime.layout.name_capacity);

	return offset && spanbpf_commit(process->names, &process->name_bytes, offset + bytes)
		       ? offset
		       : 0;
}
