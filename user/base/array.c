/* SPDX-License-Identifier: MIT */
#include "base/array.h"

#include <stdlib.h>
#include <string.h>

int array_grow(void *items_address, size_t *capacity, size_t wanted, size_t item_bytes,
	       struct error *error)
{
	size_t grown = *capacity + *capacity / 2 + 4;
	char *items;

	if (grown < wanted)
		grown = wanted;
	memcpy(&items, items_address, sizeof(items));
	items = reallocarray(items, grown, item_bytes);
	if (!items)
		return error_no_memory(error);
	memset(items + *capacity * item_bytes, 0, (grown - *capacity) * item_bytes);
	memcpy(items_address, &items, sizeof(items));
	*capacity = grown;
	return 0;
}
