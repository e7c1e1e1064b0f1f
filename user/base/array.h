/* SPDX-License-Identifier: MIT */
/* Arrays that grow. The owner keeps a pointer, a count and a capacity, and frees the pointer. */
#ifndef SPANBPF_BASE_ARRAY_H
#define SPANBPF_BASE_ARRAY_H

#include "base/error.h"

#include <stddef.h>

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* The list owns `items`, but not the strings that they point to. */
struct text_list {
	const char **items;
	size_t count, capacity;
};

/* The slow path of array_reserve. `items_address` is the address of the array's pointer. */
int array_grow(void *items_address, size_t *capacity, size_t wanted, size_t item_bytes,
	       struct error *error);

/* Makes room for `wanted` items, zeroing the new ones. On failure the array is unchanged. */
#define array_reserve(items, capacity, wanted, error) \
	((size_t)(wanted) <= (capacity)               \
		 ? 0                                  \
		 : array_grow(&(items), &(capacity), wanted, sizeof(*(items)), error))

#endif
