/* SPDX-License-Identifier: MIT */
#include "base/sorted_table.h"

#include "base/array.h"

#include <string.h>

static uint64_t key_at(const char *items, size_t item_bytes, size_t index)
{
	return *(const uint64_t *)(items + index * item_bytes);
}

static size_t first_from(const char *items, size_t count, size_t item_bytes, uint64_t key)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (key_at(items, item_bytes, middle) < key)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

void *sorted_table_search(void *items, size_t count, size_t item_bytes, uint64_t key)
{
	size_t index = first_from(items, count, item_bytes, key);

	return index < count && key_at(items, item_bytes, index) == key
		       ? (char *)items + index * item_bytes
		       : NULL;
}

void *sorted_table_insert(void *items_address, size_t *count, size_t *capacity, size_t item_bytes,
			  uint64_t key, struct error *error)
{
	char *items, *item;
	size_t index;

	memcpy(&items, items_address, sizeof(items));
	index = first_from(items, *count, item_bytes, key);
	if (index < *count && key_at(items, item_bytes, index) == key)
		return items + index * item_bytes;
	if (*count == *capacity &&
	    array_grow(items_address, capacity, *count + 1, item_bytes, error))
		return NULL;
	memcpy(&items, items_address, sizeof(items));
	item = items + index * item_bytes;
	memmove(item + item_bytes, item, ((*count)++ - index) * item_bytes);
	memset(item, 0, item_bytes);
	memcpy(item, &key, sizeof(key));
	return item;
}

void sorted_table_erase(void *items, size_t *count, size_t item_bytes, void *item)
{
	char *end = (char *)items + --*count * item_bytes;

	memmove(item, (char *)item + item_bytes, (size_t)(end - (char *)item));
}
