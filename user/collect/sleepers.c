/* SPDX-License-Identifier: MIT */
#include "collect/sleepers.h"

#include <spanbpf.h>
#include <sys/syscall.h>

_Static_assert(sizeof(struct spanbpf_frame) == FRAME_BYTES &&
		       offsetof(struct spanbpf_frame, node) == FRAME_NODE_OFFSET &&
		       offsetof(struct arena_node, start_cycles) == NODE_START_OFFSET,
	       "BPF reads frames and nodes");

struct seeding {
	const struct source *source;
	const struct collector *collector;
	struct key_table by_tid; /* to a shard's index plus 1 */
};

static uint64_t read_word(const struct source *source, uint64_t address)
{
	uint64_t word;

	return process_read(&source->process, address, &word, sizeof(word)) == sizeof(word) ? word
											    : 0;
}

static struct watched_thread describe(const struct seeding *seeding, pid_t tid, uint64_t top)
{
	const struct source *source = seeding->source;
	unsigned int watches = watcher_programs(seeding->collector->watcher)->watches;
	uint64_t node = read_word(source, top - FRAME_BYTES + FRAME_NODE_OFFSET), argument;
	long number = process_thread_syscall(&source->process, tid, &argument);
	uint64_t now = (uint64_t)clock_nanos(CLOCK_MONOTONIC);
	struct watched_thread thread = {
		.place = { node ? node : top, (uint32_t)source->process.pid, 0, 0 },
		.process = { source->arena.top_offset, source->arena.long_calls_offset },
		.absent_since = watches & WATCH_SCHED ? now : 0,
		.blocked = true,
		.syscall = number >= 0 && number < UINT16_MAX ? (uint32_t)number + 1 : 0,
		.futex = number == SYS_futex ? argument : 0,
	};

	if (thread.syscall && (watches & WATCH_SYSCALLS)) {
		thread.syscall_since = now;
		thread.place.syscall =
			seeding->collector->options->syscalls ? (uint16_t)thread.syscall : 0;
	}
	return thread;
}

static void seed_thread(const struct thread_facts *facts, void *context)
{
	const struct seeding *seeding = context;
	const struct source *source = seeding->source;
	uint32_t number = key_table_find(&seeding->by_tid, facts->own_tid);
	uint64_t top =
		number ? read_word(source, source->capture.shards[number - 1].top_address) : 0;
	struct watched_thread thread;

	if (!top || !process_thread_is_asleep(&source->process, facts->tid))
		return;
	thread = describe(seeding, facts->tid, top);
	watcher_add_thread(seeding->collector->watcher, facts->tid, &thread);
	if (!process_thread_is_asleep(&source->process, facts->tid))
		watcher_drop_thread(seeding->collector->watcher, facts->tid, &thread);
}

int sleepers_seed(const struct source *source, const struct collector *collector,
		  struct error *error)
{
	struct seeding seeding = { .source = source, .collector = collector };
	int result = 0;

	for (size_t shard = 0; result == 0 && shard < source->capture.shard_count; shard++)
		if (source->capture.shards[shard].top_address)
			result = key_table_add(&seeding.by_tid, source->capture.shards[shard].tid,
					       (uint32_t)shard + 1, error);
	if (seeding.by_tid.count)
		process_visit_threads(&source->process, seed_thread, &seeding);
	key_table_release(&seeding.by_tid);
	return result;
}
