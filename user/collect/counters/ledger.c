/* SPDX-License-Identifier: MIT */
#include "collect/counters/ledger.h"

#include "base/array.h"

#include <stdlib.h>

struct ledger_entry {
	uint64_t counted, reported, earlier; /* see struct runtime_calls */
	uint64_t kernel_base;		     /* the map's value at the baseline */
	uint64_t kernel;		     /* the map's value, less the base */
	uint64_t kernel_shown;		     /* how much of that the windows have had */
	uint64_t owed;			     /* what the map must reach by the next snapshot */
	uint32_t path;
};

struct ledger {
	bool every_event;
	/* Entry 0 gathers the keys that the kernel has and the runtime's tree does not. */
	struct ledger_entry *entries;
	size_t count, capacity;
	struct key_table by_key;
	uint64_t calls_in_traps;
	/* By how many calls the two sides may differ, because they cannot be read at one moment. */
	uint64_t owed_slack, baseline_slack, lost_slack;
	uint64_t mismatch_reported;
};

struct ledger *ledger_new(bool every_event, struct error *error)
{
	struct ledger *ledger = calloc(1, sizeof(*ledger));

	if (!ledger || array_reserve(ledger->entries, ledger->capacity, 1, error)) {
		(void)error_no_memory(error);
		free(ledger);
		return NULL;
	}
	ledger->every_event = every_event;
	ledger->count = 1;
	return ledger;
}

void ledger_free(struct ledger *ledger)
{
	if (!ledger)
		return;
	key_table_release(&ledger->by_key);
	free(ledger->entries);
	free(ledger);
}

uint32_t ledger_add_entry(struct ledger *ledger, uint64_t key, uint32_t path, struct error *error)
{
	uint32_t entry = key_table_find(&ledger->by_key, key);

	if (entry)
		return entry;
	entry = (uint32_t)ledger->count;
	if (array_reserve(ledger->entries, ledger->capacity, entry + 1, error) ||
	    key_table_add(&ledger->by_key, key, entry, error))
		return 0;
	ledger->entries[ledger->count++].path = path;
	return entry;
}

bool ledger_find_path(const struct ledger *ledger, uint64_t key, uint32_t *path)
{
	uint32_t entry = key_table_find(&ledger->by_key, key);

	*path = ledger->entries[entry].path;
	return entry != 0;
}

void ledger_add_calls(struct ledger *ledger, uint32_t entry, struct runtime_calls calls)
{
	ledger->entries[entry].counted += calls.counted;
	ledger->entries[entry].reported += calls.reported;
	ledger->entries[entry].earlier += calls.earlier;
	ledger->entries[entry].kernel_shown += calls.dropped;
}

void ledger_begin_snapshot(struct ledger *ledger)
{
	ledger->calls_in_traps = 0;
}

void ledger_add_calls_in_traps(struct ledger *ledger, uint64_t calls)
{
	ledger->calls_in_traps += calls;
}

void ledger_add_lost_calls(struct ledger *ledger, uint64_t calls)
{
	ledger->lost_slack += calls;
}

void ledger_set_kernel_base(struct ledger *ledger, uint64_t calls_before,
			    const struct kernel_count *after, size_t count)
{
	ledger->baseline_slack += ledger->calls_in_traps - calls_before;
	for (size_t index = 0; index < count; index++) {
		ledger->entries[key_table_find(&ledger->by_key, after[index].key)].kernel_base +=
			after[index].calls;
		ledger->baseline_slack += after[index].calls;
	}
}

/* By how much one wrapping count exceeds another, or 0. */
static uint64_t surplus(uint64_t amount, uint64_t over)
{
	return (int64_t)(amount - over) > 0 ? amount - over : 0;
}

int ledger_reconcile(struct ledger *ledger, const struct kernel_count *counts, size_t count,
		     struct accumulator *accumulator, struct error *error)
{
	struct profile *window = accumulator_window(accumulator);
	uint64_t missing = 0, extra, mismatch, unreported;

	for (size_t index = 0; index < ledger->count; index++)
		ledger->entries[index].kernel = -ledger->entries[index].kernel_base;
	for (size_t index = 0; index < count; index++)
		ledger->entries[key_table_find(&ledger->by_key, counts[index].key)].kernel +=
			counts[index].calls;
	extra = surplus(ledger->entries[0].kernel, 0);
	for (size_t index = 1; index < ledger->count; index++) {
		struct ledger_entry *entry = &ledger->entries[index];
		uint64_t since_attach = entry->kernel - (ledger->every_event ? 0 : entry->earlier);
		uint64_t new_calls = surplus(since_attach, entry->kernel_shown);

		if (entry->path)
			window->paths[entry->path].values[METRIC_KERNEL_COUNT] += new_calls;
		entry->kernel_shown += new_calls;
		missing += surplus(entry->owed, entry->kernel);
		extra += surplus(since_attach, entry->counted);
		entry->owed = ledger->every_event ? entry->counted : entry->reported;
	}
	mismatch =
		surplus(missing, ledger->owed_slack + ledger->baseline_slack + ledger->lost_slack) +
		surplus(extra, ledger->baseline_slack);
	unreported = surplus(mismatch, ledger->mismatch_reported);
	ledger->mismatch_reported += unreported;
	ledger->owed_slack = ledger->calls_in_traps;
	return accumulator_lose(accumulator, LOSS_KERNEL_MISMATCH, unreported, error);
}

bool ledger_is_level(const struct ledger *ledger)
{
	for (size_t index = 1; index < ledger->count; index++)
		if (ledger->entries[index].kernel_shown != ledger->entries[index].counted)
			return false;
	return !ledger->calls_in_traps;
}
