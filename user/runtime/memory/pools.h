/* SPDX-License-Identifier: MIT */
/* Hands out the arena's shards, nodes, histogram rows and room for names, with no lock. */
#ifndef SPANBPF_RUNTIME_MEMORY_POOLS_H
#define SPANBPF_RUNTIME_MEMORY_POOLS_H

#include <spanbpf/arena.h>

void spanbpf_open_pools(char *arena, const struct arena_layout *layout);
/* Returns NULL if another thread owns the shard, or gave it up after the time `freed_by`. */
struct arena_shard *spanbpf_claim_shard(uint32_t index, uint64_t freed_by);
/* These return an index or an offset, or 0 when the pool is full. */
uint32_t spanbpf_take_node(bool from_reserve);
uint32_t spanbpf_take_row(void);
uint32_t spanbpf_take_name_bytes(uint32_t bytes);

#endif
