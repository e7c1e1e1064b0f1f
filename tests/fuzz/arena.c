/* SPDX-License-Identifier: MIT */
/* The input is what a program scribbles over its arena between the loader's snapshots. */
#include "../unit/observer.h"
#include "fuzz.h"

#define POOLS 5
#define POOL_BYTES 4096UL
#define SNAPSHOTS_MAX 8

struct __attribute__((packed)) scribble {
	uint8_t pool; /* past the last: a snapshot, after `value` cycles */
	uint16_t offset;
	uint8_t width_power;
	uint64_t value;
};

/* That of a new thread, in a pool that is open whole. */
#define TIER 1

static uint64_t clock_now = 1000000;
static char sound[POOLS][POOL_BYTES], *copy;

uint64_t spanbpf_test_clock(bool advance);

uint64_t spanbpf_test_clock(bool advance)
{
	return clock_now += advance ? 100 : 0;
}

static char *pool_in(void *arena, size_t pool)
{
	const struct arena_layout layout = tier_layout(TIER);

	return (char *)arena + (const uint64_t[POOLS]){ 0, layout.shards, layout.nodes, layout.rows,
							layout.names }[pool];
}

static void make_sound_arena(void)
{
	struct observer observer;

	copy = mmap(NULL, tier_bytes(TIER), PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (copy == MAP_FAILED)
		abort();
	spanbpf_runtime.pools_are_open =
		mprotect((void *)spanbpf_runtime.pools[POOL_FOUNDER].address,
			 pool_tier(&spanbpf_runtime.pools[POOL_FOUNDER], TIER + 1).offset,
			 PROT_READ | PROT_WRITE) == 0;
	observer_attach(&observer, clock_now);
	for (int call = 0; call < 3; call++) {
		SPANBPF_SPAN("request");
		SPANBPF_LABEL("route", "/a");
		SPANBPF_RECORD("queued", SPANBPF_NOW());
		SPANBPF_SPAN_DYNAMIC("table");
		SPANBPF_ID(call);
		SPANBPF_WAIT("idle");
		for (size_t pool = 0; pool < POOLS; pool++)
			memcpy(sound[pool], pool_in(current_thread()->arena.header, pool),
			       POOL_BYTES);
	}
	observer_detach(&observer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct scribble *scribbles = (const void *)data;
	struct observer observer = { .cycles_per_nano = 1 };
	uint64_t now = clock_now;
	int snapshots = 0;

	if (!copy)
		make_sound_arena();
	for (size_t pool = 0; pool < POOLS; pool++)
		memcpy(pool_in(copy, pool), sound[pool], POOL_BYTES);
	observer_open(&observer);
	observer_add_arena(&observer, copy, TIER);
	observer.arenas->view.resident_bytes = POOLS * POOL_BYTES;
	observer_snapshot(&observer, ARENA_BASELINE, now);
	for (size_t index = 0; index < size / sizeof(*scribbles); index++) {
		struct scribble each = scribbles[index];
		size_t width = 1U << each.width_power % 4, pool = each.pool % (POOLS + 1);

		if (pool < POOLS)
			memcpy(pool_in(copy, pool) + each.offset * width % POOL_BYTES,
			       (char *)&each + offsetof(struct scribble, value), width);
		else if (snapshots++ < SNAPSHOTS_MAX)
			observer_window(&observer, now += (uint32_t)each.value);
	}
	observer_window(&observer, now + 1000);
	observer_detach(&observer);
	return 0;
}
