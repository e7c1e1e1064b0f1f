/* SPDX-License-Identifier: MIT */
/* Makes reserved address space accessible, all at once or as it is needed. */
#ifndef SPANBPF_RUNTIME_MEMORY_RESERVED_H
#define SPANBPF_RUNTIME_MEMORY_RESERVED_H

#include <spanbpf/leases.h>

#include <stdbool.h>
#include <stdint.h>

#define GUARD_OFFSET 16384 /* in a mapping's first block */
#define GUARD_BYTES 16384
/* What is open from the start in any case. */
#define FIRST_THREADS 64

static inline uint32_t first_open_slots(enum pool_kind kind, uint32_t tier)
{
	if (kind == POOL_CHILDREN)
		return tier ? 0 : 4;
	return tier == 0 ? FIRST_THREADS : tier == 2;
}

/* Returns false if the pools must open as they fill. The guard pages must hold no data. */
bool spanbpf_open_whole(char *memory, uint64_t bytes);
/* Makes the memory accessible, and leaves errno alone. */
bool spanbpf_open(void *memory, uint64_t bytes);
/* Makes the first `wanted_bytes` of a pool accessible. */
bool spanbpf_commit(void *pool, uint64_t *accessible_bytes, uint64_t wanted_bytes);

#endif
