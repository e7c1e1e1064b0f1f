/* SPDX-License-Identifier: MIT */
/* A hash table from 64-bit keys to non-zero indexes. A key may be there more than once. */
#ifndef SPANBPF_BASE_KEY_TABLE_H
#define SPANBPF_BASE_KEY_TABLE_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

/* All zeros is an empty table. */
struct key_table {
	struct key_slot *slots;
	size_t capacity, count;
};

int key_table_add(struct key_table *table, uint64_t key, uint32_t index, struct error *error);
/* The next index stored under `key`, or 0. `*cursor` starts at 0. */
uint32_t key_table_next(const struct key_table *table, uint64_t key, size_t *cursor);
/* The first index stored under `key`, or 0. */
uint32_t key_table_find(const struct key_table *table, uint64_t key);
void key_table_release(struct key_table *table);

#endif
