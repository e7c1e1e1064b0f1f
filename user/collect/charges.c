/* SPDX-License-Identifier: MIT */
#include "collect/charges.h"

#include "base/array.h"
#include "collect/source.h"

#include <spanbpf.h>
#include <spanbpf/key.h>
#include <stdlib.h>

_Static_assert(sizeof(struct spanbpf_frame) == FRAME_BYTES &&
		       offsetof(struct spanbpf_frame, node) == FRAME_NODE_OFFSET,
	       "BPF reads frames");

/*
 * `now` holds absences that have not ended, which a reading can catch early or miss, so it can
 * seem to fall. `shown` only rises.
 */
struct charge_record {
	uint64_t address;
	uint32_t idle_path; /* what a frame's address stood for, kept after its thread has woken */
	struct charges now, shown;
};

static const enum metric charged_metrics[CHARGE_KINDS] = {
	[CHARGE_BLOCKED_NANOS] = METRIC_BLOCKED,
	[CHARGE_RUN_QUEUE_NANOS] = METRIC_RUN_QUEUE,
	[CHARGE_VOLUNTARY_SWITCHES] = METRIC_VOLUNTARY_SWITCHES,
	[CHARGE_INVOLUNTARY_SWITCHES] = METRIC_INVOLUNTARY_SWITCHES,
	[CHARGE_MINOR_FAULTS] = METRIC_MINOR_FAULTS,
	[CHARGE_MAJOR_FAULTS] = METRIC_MAJOR_FAULTS,
};

static uint64_t read_word(const struct source *source, uint64_t address)
{
	uint64_t word;

	return process_read(&source->process, address, &word, sizeof(word)) == sizeof(word) ? word
											    : 0;
}

struct seeding {
	struct source *source;
	struct watcher *watcher;
	struct key_table by_tid; /* to a shard's index plus 1 */
};

/* The scheduler will say nothing of a sleeping thread until it wakes, which may be never. */
static void seed_thread(const struct thread_facts *thread, void *context)
{
	struct seeding *seeding = context;
	const struct source *source = seeding->source;
	uint32_t number = key_table_find(&seeding->by_tid, thread->own_tid);
	uint64_t top =
		number ? read_word(source, source->capture.shards[number - 1].top_address) : 0;
	uint64_t node = top ? read_word(source, top - FRAME_BYTES + FRAME_NODE_OFFSET) : 0;
	struct absence absence = { { (uint64_t)source->process.pid, node ? node : top },
				   (uint64_t)clock_nanos(CLOCK_MONOTONIC),
				   CHARGE_BLOCKED_NANOS };

	if (!top || !process_thread_is_asleep(&source->process, thread->tid))
		return;
	watcher_add_absence(seeding->watcher, thread->tid, &absence);
	if (!process_thread_is_asleep(&source->process, thread->tid))
		watcher_drop_absence(seeding->watcher, thread->tid, &absence);
}

int charges_start(struct source *source, struct collector *collector, struct error *error)
{
	struct seeding seeding = { .source = source,
				   .watcher = collector->watchers[WATCHER_SCHED] };
	int result = 0;

	for (int kind = 0; kind < WATCHER_KINDS; kind++)
		if (collector->watchers[kind] &&
		    watcher_add_process(collector->watchers[kind], source->process.pid,
					source->arena.top_offset, error))
			return -1;
	for (size_t shard = 0;
	     seeding.watcher && result == 0 && shard < source->capture.shard_count; shard++)
		if (source->capture.shards[shard].top_address)
			result = key_table_add(&seeding.by_tid, source->capture.shards[shard].tid,
					       (uint32_t)shard + 1, error);
	if (seeding.by_tid.count)
		process_visit_threads(&source->process, seed_thread, &seeding);
	key_table_release(&seeding.by_tid);
	return result;
}

void charges_stop(struct source *source, struct collector *collector)
{
	for (int kind = 0; kind < WATCHER_KINDS; kind++)
		if (collector->watchers[kind])
			watcher_drop_process(collector->watchers[kind], source->process.pid);
	key_table_release(&source->book.by_address);
	free(source->book.records);
}

static struct charge_record *record_at(struct charge_book *book, uint64_t address,
				       struct error *error)
{
	uint32_t number = key_table_find(&book->by_address, address);

	if (!number) {
		number = (uint32_t)book->count + 1;
		if (array_reserve(book->records, book->capacity, number, error) ||
		    key_table_add(&book->by_address, address, number, error))
			return NULL;
		book->records[book->count++].address = address;
	}
	return &book->records[number - 1];
}

static int gather(struct source *source, const struct watcher_reading *reading, uint64_t now_nanos,
		  struct error *error)
{
	struct charge_record *record;

	for (size_t index = 0; index < reading->place_count; index++) {
		if (reading->places[index].pid != (uint64_t)source->process.pid)
			continue;
		record = record_at(&source->book, reading->places[index].address, error);
		if (!record)
			return -1;
		for (int kind = 0; kind < CHARGE_KINDS; kind++)
			record->now.amounts[kind] += reading->charges[index].amounts[kind];
		record->now.settled_nanos += reading->charges[index].settled_nanos;
	}
	for (size_t index = 0; index < reading->absence_count; index++) {
		const struct absence *absence = &reading->absences[index];

		if (absence->place.pid != (uint64_t)source->process.pid || !absence->since_nanos ||
		    absence->since_nanos > now_nanos)
			continue;
		record = record_at(&source->book, absence->place.address, error);
		if (!record)
			return -1;
		if (absence->since_nanos >= record->now.settled_nanos)
			record->now.amounts[absence->charge == CHARGE_BLOCKED_NANOS
						    ? CHARGE_BLOCKED_NANOS
						    : CHARGE_RUN_QUEUE_NANOS] +=
				now_nanos - absence->since_nanos;
	}
	return 0;
}

static uint32_t path_of(const struct source *source, struct charge_record *record)
{
	const struct arena_layout *layout = &source->arena.view.layout;
	uint64_t offset = record->address - source->arena.address - layout->nodes;

	if (offset < layout->node_capacity * sizeof(struct arena_node))
		return arena_reader_path(&source->reader, offset / sizeof(struct arena_node));
	for (size_t shard = 0; !record->idle_path && shard < source->capture.shard_count; shard++)
		if (record->address - source->capture.shards[shard].frames_address <=
		    (uint64_t)PATH_DEPTH_MAX * FRAME_BYTES)
			record->idle_path = idle_stacks_path(&source->idle, shard);
	return record->idle_path;
}

int charges_apply(struct source *source, struct collector *collector, uint64_t now_nanos,
		  bool baseline, struct error *error)
{
	struct charge_book *book = &source->book;

	for (size_t index = 0; index < book->count; index++)
		book->records[index].now = (struct charges){ 0 };
	for (int kind = 0; kind < WATCHER_KINDS; kind++)
		if (collector->readings[kind] &&
		    gather(source, collector->readings[kind], now_nanos, error))
			return -1;
	for (size_t index = 0; index < book->count; index++) {
		struct charge_record *record = &book->records[index];
		uint32_t path = path_of(source, record);

		for (int kind = 0; kind < CHARGE_KINDS; kind++) {
			if (record->now.amounts[kind] <= record->shown.amounts[kind])
				continue;
			if (path && !baseline)
				collector->tally.window->paths[path]
					.values[charged_metrics[kind]] +=
					record->now.amounts[kind] - record->shown.amounts[kind];
			record->shown.amounts[kind] = record->now.amounts[kind];
		}
	}
	return 0;
}
