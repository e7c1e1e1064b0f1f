/* SPDX-License-Identifier: MIT */
/* A copy of a whole BPF hash map, read in batches. */
#ifndef SPANBPF_COLLECT_KERNEL_MAP_LISTING_H
#define SPANBPF_COLLECT_KERNEL_MAP_LISTING_H

#include "base/error.h"

#include <stddef.h>

/* Start with the first three members set and the rest zero. */
struct map_listing {
	int map;
	size_t key_bytes, value_bytes;
	void *keys, *values;
	size_t count, key_capacity, value_capacity;
};

int map_listing_read(struct map_listing *listing, struct error *error);
void map_listing_release(struct map_listing *listing);

#endif
