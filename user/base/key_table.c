/* SPDX-License-Identifier: MIT */
#include "base/key_table.h"

#include "base/array.h"

#include <spanbpf/key.h>

struct key_slot {
	uint64_t key;
	uint32_t index;
};

static struct key_slot *slot_at(const struct key_table *table, uint64_t key, size_t step)
{
	return &table->slots[(key_mix(key) + step) & (table->capacity - 1)];
}

static void insert(struct key_table *table, struct key_slot slot)
{
	size_t step = 0;

	while (slot_at(table, slot.key, step)->index)
		step++;
	*slot_at(table, slot.key, step) = slot;
	table->count++;
}

int key_table_add(struct key_table *table, uint64_t key, uint32_t index, struct error *error)
{
	if (table->count * 2 >= table->capacity) {
		struct key_table grown = { .capacity = table->capacity ? table->capacity * 2 : 64 };

		grown.slots = calloc(grown.capacity, sizeof(*grown.slots));
		if (!grown.slots)
			return error_no_memory(error);
		for (size_t slot = 0; slot < table->capacity; slot++)
			if (table->slots[slot].index)
				insert(&grown, table->slots[slot]);
		free(table->slots);
		*table = grown;
	}
	insert(table, (struct key_slot){ key, index });
	return 0;
}

uint32_t key_table_next(const struct key_table *table, uint64_t key, size_t *cursor)
{
	while (table->capacity) {
		const struct key_slot *slot = slot_at(table, key, (*cursor)++);

		if (!slot->index || slot->key == key)
			return slot->index;
	}
	return 0;
}

uint32_t key_table_find(const struct key_table *table, uint64_t key)
{
	size_t cursor = 0;

	return key_table_next(table, key, &cursor);
}

void key_table_release(struct key_table *table)
{
	free(table->slots);
	*table = (struct key_table){ 0 };
}

void *keyed_array_find_or_add(void *items_address, size_t *count, size_t *capacity,
			      struct key_table *by_key, size_t item_bytes, uint64_t key,
			      struct error *error)
{
	size_t number = key_table_find(by_key, key);
	char *items;

	if (!number) {
		number = *count + 1;
		if ((number > *capacity &&
		     array_grow(items_address, capacity, number, item_bytes, error)) ||
		    key_table_add(by_key, key, (uint32_t)number, error))
			return NULL;
		*count = number;
	}
	memcpy(&items, items_address, sizeof(items));
	return items + (number - 1) * item_bytes;
}
