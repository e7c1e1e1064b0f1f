/* SPDX-License-Identifier: MIT */
/*
 * A hash table from 64-bit keys to non-zero indexes into an array that the caller keeps. A key may
 * be stored more than once, so a caller whose keys are hashes can resolve collisions itself.
 */
#ifndef SPANBPF_BASE_KEY_TABLE_H
#define SPANBPF_BASE_KEY_TABLE_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* All zeros is an empty table. */
struct key_table {
	struct key_slot *slots;
	size_t capacity, count;
};

int key_table_add(struct key_table *table, uint64_t key, uint32_t index, struct error *error);
/* Returns the next index stored under `key`, or 0. Set `*cursor` to 0 before the first call. */
uint32_t key_table_next(const struct key_table *table, uint64_t key, size_t *cursor);
/* Returns the first index stored under `key`, or 0. */
uint32_t key_table_find(const struct key_table *table, uint64_t key);
void key_table_release(struct key_table *table);

/*
 * An array of records that can also be looked up by key. The records are in the order in which
 * their keys were first seen. Start with all zeros.
 */
#define KEYED_ARRAY(type)                                             \
	struct {                                                      \
		type *items; /* NOLINT(bugprone-macro-parentheses) */ \
		size_t count, capacity;                               \
		struct key_table by_key; /* values are index + 1 */   \
	}

void *keyed_array_find_or_add(void *items_address, size_t *count, size_t *capacity,
			      struct key_table *by_key, size_t item_bytes, uint64_t key,
			      struct error *error);

/*
 * Returns the record for a key, or NULL on failure. A new key gets a record of zeros, and adding it
 * may move the other records.
 */
#define keyed_array_at(array, key, error)                                                          \
	((__typeof__((array)->items))keyed_array_find_or_add(&(array)->items, &(array)->count,     \
							     &(array)->capacity, &(array)->by_key, \
							     sizeof(*(array)->items), key, error))
#define keyed_array_release(array)                                  \
	(key_table_release(&(array)->by_key), free((array)->items), \
	 memset(array, 0, sizeof(*(array))))

#endif
