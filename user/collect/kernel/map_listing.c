/* SPDX-License-Identifier: MIT */
#include "collect/kernel/map_listing.h"

#include "base/array.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>

#define BATCH_ENTRIES 256

static int make_room(void **items, size_t *capacity, size_t count, size_t item_bytes,
		     struct error *error)
{
	return count <= *capacity ? 0 : array_grow(items, capacity, count, item_bytes, error);
}

int map_listing_read(struct map_listing *listing, struct error *error)
{
	uint64_t position = 0;
	int status = 0;

	listing->count = 0;
	for (bool first = true; status == 0; first = false) {
		uint32_t count = BATCH_ENTRIES;

		if (make_room(&listing->keys, &listing->key_capacity, listing->count + count,
			      listing->key_bytes, error) ||
		    make_room(&listing->values, &listing->value_capacity, listing->count + count,
			      listing->value_bytes, error))
			return -1;
		status = bpf_map_lookup_batch(
			listing->map, first ? NULL : &position, &position,
			(char *)listing->keys + listing->count * listing->key_bytes,
			(char *)listing->values + listing->count * listing->value_bytes, &count,
			NULL);
		if (status && errno != ENOENT)
			return error_from_errno(error, "read a BPF map");
		listing->count += count;
	}
	return 0;
}

void map_listing_release(struct map_listing *listing)
{
	free(listing->keys);
	free(listing->values);
}
