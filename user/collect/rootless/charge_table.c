/* SPDX-License-Identifier: MIT */
#include "collect/rootless/charge_table.h"

#include "base/array.h"

#include <spanbpf/key.h>

static uint64_t hash_of(const struct charge_key *key)
{
	return path_key(key->address, key->pid);
}

static bool add(struct charge_table *table, struct charge_key key, struct charges charges)
{
	struct error ignored; /* the caller counts a loss */

	if (table->count == CHARGE_KEYS_MAX ||
	    array_reserve(table->keys, table->key_capacity, table->count + 1, &ignored) ||
	    array_reserve(table->charges, table->charge_capacity, table->count + 1, &ignored) ||
	    key_table_add(&table->by_key, hash_of(&key), (uint32_t)table->count + 1, &ignored))
		return false;
	table->keys[table->count] = key;
	table->charges[table->count++] = charges;
	return true;
}

struct charges *charge_table_at(struct charge_table *table, const struct charge_key *key)
{
	uint32_t number = key_table_find(&table->by_key, hash_of(key));

	if (number)
		return &table->charges[number - 1];
	if (key->address && add(table, *key, (struct charges){ 0 }))
		return &table->charges[table->count - 1];
	table->lost++;
	return NULL;
}

void charge_table_drop_process(struct charge_table *table, uint32_t pid)
{
	size_t count = table->count;

	key_table_release(&table->by_key);
	table->by_key = (struct key_table){ 0 };
	table->count = 0;
	for (size_t index = 0; index < count; index++)
		if (table->keys[index].pid != pid)
			table->lost += !add(table, table->keys[index], table->charges[index]);
}

void charge_table_release(struct charge_table *table)
{
	key_table_release(&table->by_key);
	free(table->keys);
	free(table->charges);
}
