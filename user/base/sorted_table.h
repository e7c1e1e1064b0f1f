/* SPDX-License-Identifier: MIT */
/*
 * Records in the order of their keys, which can also be removed. It suits keys such as PIDs, which
 * mostly arrive in order. A record starts with its key, a uint64_t. Any change may move the others.
 */
#ifndef SPANBPF_BASE_SORTED_TABLE_H
#define SPANBPF_BASE_SORTED_TABLE_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

/* Start with all zeros, and free `items`. */
#define SORTED_TABLE(type)                                            \
	struct {                                                      \
		type *items; /* NOLINT(bugprone-macro-parentheses) */ \
		size_t count, capacity;                               \
	}

void *sorted_table_search(void *items, size_t count, size_t item_bytes, uint64_t key);
void *sorted_table_insert(void *items_address, size_t *count, size_t *capacity, size_t item_bytes,
			  uint64_t key, struct error *error);
void sorted_table_erase(void *items, size_t *count, size_t item_bytes, void *item);

/* Returns NULL if there is no such record. */
#define sorted_table_find(table, key)                                                    \
	((__typeof__((table)->items))sorted_table_search((table)->items, (table)->count, \
							 sizeof(*(table)->items), key))
/* A new key gets a record of zeros. Returns NULL on failure. */
#define sorted_table_at(table, key, error)                                                 \
	((__typeof__((table)->items))sorted_table_insert(&(table)->items, &(table)->count, \
							 &(table)->capacity,               \
							 sizeof(*(table)->items), key, error))
#define sorted_table_remove(table, item) \
	sorted_table_erase((table)->items, &(table)->count, sizeof(*(table)->items), item)

#endif
