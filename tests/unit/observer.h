/* SPDX-License-Identifier: MIT */
/*
 * The loader's reading of this very process's arenas, with no kernel part: the test writes a lease
 * and an invitation itself. A cycle is a nanosecond unless the test says otherwise.
 */
#ifndef TESTS_OBSERVER_H
#define TESTS_OBSERVER_H

#include "collect/arena/arena_reader.h"
#include "collect/arena/idle_stacks.h"
#include "paths.h"
#include "runtime/state/probes.h"
#include "runtime/state/process.h"
#include "runtime/state/thread.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define OBSERVED_ARENAS_MAX 256

struct observed_arena {
	struct arena_view view;
	struct capture capture;
	struct arena_reader *reader;
};

struct observer {
	struct process_handle process;
	struct observed_arena arenas[OBSERVED_ARENAS_MAX];
	size_t arena_count;
	bool finds_arenas;	   /* if not, the test adds them */
	struct capture own_thread; /* the attaching thread, for as long as it is idle */
	struct arena_shard own_shard;
	uint32_t own_path;
	struct idle_stacks idle;
	struct accumulator *accumulator;
	struct ledger *ledger;
	double cycles_per_nano;
	struct error error;
};

static inline void observer_check(struct observer *observer, int result)
{
	if (result) {
		fprintf(stderr, "%s\n", observer->error.message);
		abort();
	}
}

static inline struct lease *observer_lease(void)
{
	return (struct lease *)spanbpf_runtime.table->leases;
}

/* Call this after changing the lease. */
static inline void observer_announce(void)
{
	__atomic_add_fetch((uint64_t *)&spanbpf_runtime.table->changes, 1, __ATOMIC_RELEASE);
}

static inline void observer_add_arena(struct observer *observer, const char *memory, uint32_t tier)
{
	struct observed_arena *arena = &observer->arenas[observer->arena_count];

	for (size_t index = 0; index < observer->arena_count; index++)
		if (observer->arenas[index].view.memory == memory)
			return;
	observer_check(observer, observer->arena_count++ == OBSERVED_ARENAS_MAX);
	arena->view = (struct arena_view){ .memory = memory,
					   .layout = tier_layout(tier),
					   .resident_bytes = UINT32_MAX,
					   .can_sample = true };
	arena->reader = arena_reader_new(&observer->error);
	observer_check(observer, !arena->reader);
}

static inline void observer_find_arenas(struct observer *observer)
{
	const struct pool_shape *shape = &spanbpf_runtime.pools[POOL_FOUNDER];
	const struct pool_head *head = (const void *)shape->address;

	for (uint32_t word = 0; word < POOL_BITMAP_WORDS; word++) {
		for (uint64_t left = SHARED_READ(head->taken[word]); left; left &= left - 1) {
			struct slot_position position =
				pool_slot(shape, 64 * word + (uint32_t)__builtin_ctzll(left));
			const char *memory = (const char *)head + position.offset;
			const struct slot *slot = (const void *)(memory + SLOT_OFFSET);
			const struct arena_shard *shard =
				(const void *)(memory + SLOT_SHARD_OFFSET);

			if (mprotect((void *)memory, tier_bytes(position.tier),
				     PROT_READ | PROT_WRITE) != 0)
				abort();
			if ((SHARED_READ(slot->state) & SLOT_STAGE_MASK) < SLOT_HELD ||
			    slot->newest_serial != observer_lease()->serial)
				continue;
			observer_add_arena(observer, memory, position.tier);
			if (shard->tid == observer->own_shard.tid &&
			    !observer->own_shard.state_changes)
				observer->own_shard = *shard;
		}
	}
}

static inline void observer_snapshot(struct observer *observer, enum arena_snapshot_kind kind,
				     uint64_t now)
{
	struct error *error = &observer->error;
	struct arena_snapshot snapshot = { .kind = kind,
					   .cycles_per_nano = observer->cycles_per_nano,
					   .accumulator = observer->accumulator,
					   .ledger = observer->ledger };

	accumulator_begin_snapshot(observer->accumulator);
	if (observer->finds_arenas)
		observer_find_arenas(observer);
	for (struct observed_arena *arena = observer->arenas;
	     arena < observer->arenas + observer->arena_count; arena++) {
		snapshot.view = &arena->view;
		snapshot.capture = &arena->capture;
		observer_check(observer, capture_take(&arena->capture, &arena->view, now, error));
		observer_check(observer, arena_reader_apply(arena->reader, &snapshot, error));
	}
	observer->own_thread = (struct capture){ .now_cycles = now,
						 .shards = &observer->own_shard,
						 .thread_paths = &observer->own_path,
						 .shard_count = 1 };
	snapshot.capture = &observer->own_thread;
	observer_check(observer,
		       idle_stacks_apply(&observer->idle, &observer->process, &snapshot, error));
}

static inline void observer_open(struct observer *observer)
{
	observer_check(observer, process_open(&observer->process, getpid(), &observer->error));
	observer->accumulator = accumulator_new(false, &observer->error);
	observer->ledger = ledger_new(false, &observer->error);
	observer_check(observer, !observer->accumulator || !observer->ledger);
}

static inline void observer_ring(void)
{
	observer_announce();
	for (size_t gate = 0; gate < WORD_VERSIONS; gate++)
		spanbpf_process.identity.counting_gates[gate] = 1;
	__atomic_fetch_or(&spanbpf_semaphores, 1ULL << 8 * WORD_BYTE_DOORBELL, __ATOMIC_RELEASE);
}

static inline void observer_attach(struct observer *observer, uint64_t now)
{
	static uint64_t serial;
	const struct thread *thread = current_thread();

	*observer = (struct observer){ .finds_arenas = true, .cycles_per_nano = 1 };
	if (thread)
		observer->own_shard =
			(struct arena_shard){ .tid = thread->identity.tid,
					      .frames_address = thread->identity.frames_address,
					      .top_address = thread->identity.top_address };
	if (mprotect((void *)spanbpf_runtime.table, LEASE_TABLE_BYTES, PROT_READ | PROT_WRITE) != 0)
		abort();
	observer_open(observer);
	observer_lease()->serial = ++serial;
	observer_lease()->deadline = UINT64_MAX;
	observer_lease()->flags = 0;
	observer_lease()->probes = 1U << PROBE_COUNT;
	spanbpf_runtime.invitations[0] =
		(struct invitation){ .since_cycles = now, .serial = serial };
	observer_snapshot(observer, ARENA_BASELINE, now);
	observer_ring();
}

/* Frees the slots that their threads have left, as a loader would. */
static inline void observer_free_slots(void)
{
	const struct pool_shape *shape = &spanbpf_runtime.pools[POOL_FOUNDER];
	struct pool_head *head = (void *)shape->address;

	for (uint32_t word = 0; word < POOL_BITMAP_WORDS; word++) {
		for (uint64_t left = head->taken[word]; left; left &= left - 1) {
			uint32_t number = 64 * word + (uint32_t)__builtin_ctzll(left);
			struct slot *slot = (void *)((char *)head +
						     pool_slot(shape, number).offset + SLOT_OFFSET);

			if ((slot->state & SLOT_STAGE_MASK) == SLOT_HELD)
				continue;
			slot->state = 0;
			head->taken[word] &= ~(left & -left);
		}
	}
}

static inline void observer_detach(struct observer *observer)
{
	observer_lease()->serial = 0;
	observer_ring();
	SPANBPF_SPAN("falls idle");
	observer_free_slots();
	idle_stacks_release(&observer->idle);
	for (size_t index = 0; index < observer->arena_count; index++) {
		arena_reader_free(observer->arenas[index].reader);
		capture_release(&observer->arenas[index].capture);
	}
	ledger_free(observer->ledger);
	accumulator_free(observer->accumulator);
	process_close(&observer->process);
}

/* Ends a window at `now`. Its values stand until the next call. */
static inline const struct profile *observer_window(struct observer *observer, uint64_t now)
{
	accumulator_next_window(observer->accumulator);
	observer_snapshot(observer, ARENA_RUNNING, now);
	observer_check(observer,
		       accumulator_finish_window(observer->accumulator, &observer->error));
	return accumulator_window(observer->accumulator);
}

#endif
