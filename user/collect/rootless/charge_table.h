/* SPDX-License-Identifier: MIT */
/* The totals by span address, which the loader keeps itself when BPF does not. */
#ifndef SPANBPF_COLLECT_ROOTLESS_CHARGE_TABLE_H
#define SPANBPF_COLLECT_ROOTLESS_CHARGE_TABLE_H

#include "base/key_table.h"
#include "collect/events/watcher.h"

/* Start with all zeros. */
struct charge_table {
	struct charge_key *keys;
	struct charges *charges;
	size_t count, key_capacity, charge_capacity;
	struct key_table by_key;
	uint64_t lost; /* the amounts that had no room, or whose span was not known */
};

/* Returns NULL if the amount is lost. The pointer is good until the next call. */
struct charges *charge_table_at(struct charge_table *table, const struct charge_key *key);
void charge_table_drop_process(struct charge_table *table, uint32_t pid);
void charge_table_release(struct charge_table *table);

#endif
