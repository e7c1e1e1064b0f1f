/* SPDX-License-Identifier: MIT */
/*
 * Scribbles over its arena and its stack of spans, and fires the probes with garbage, until told to
 * end.
 */
#include "runtime/calls/terms.h"
#include "runtime/state/process.h"
#include "runtime/state/thread.h"
#include "subject.h"

#include <poll.h>
#include <sys/mman.h>

#define POOL_WORDS 512

static uint64_t seed;

/* Small numbers are indexes and kinds, which get further than others do. */
static uint64_t garbage(void)
{
	uint64_t word = key_mix(seed += PATH_KEY_ROOT);

	return word % 4 == 0 ? word : word % 4 == 1 ? -(word >> 60) : word >> (64 - word % 23 - 1);
}

static void fill(void *memory, size_t words)
{
	for (size_t word = 0; word < words; word++)
		((volatile uint64_t *)memory)[word] = garbage();
}

static void lie_to_the_kernel(uint32_t slot_id)
{
	struct trail_call inside[64];
	struct slow_report report;

	fill(inside, sizeof(inside) / 8);
	fill(&report, sizeof(report) / 8);
	report.node = 1 + garbage() % 8;
	report.start = garbage() % 2 ? report.start : span_clock_read(spanbpf_runtime.clock);
	report.slot = garbage() % 2 ? (uint32_t)garbage() : slot_id;
	spanbpf_fire(PROBE_SLOW, 1,
		     (struct probe_arguments){ (uintptr_t)&report, (uintptr_t)inside,
					       garbage() % 8 ? garbage() % 64 : garbage(), 0, 0 });
	for (int probe = PROBE_COUNT; probe <= PROBE_LEAVE; probe++)
		spanbpf_fire(probe, 1,
			     (struct probe_arguments){ garbage(), garbage(), garbage(), garbage(),
						       garbage() });
}

int main(int argc, char **argv)
{
	uint64_t *head = (uint64_t *)spanbpf_runtime.pools[POOL_FOUNDER].address, *arena;
	struct arena_layout layout;
	struct thread *thread;

	seed = argc > 1 ? strtoull(argv[1], NULL, 10) : 0;
	checkpoint();
	SPANBPF_SPAN("outer");
	SPANBPF_LABEL("key", "value");
	for (int call = 0; call < 100; call++)
		mark(call % 2 ? "odd" : "even");
	thread = current_thread();
	checkpoint();
	if (!thread)
		return 1;
	arena = (uint64_t *)thread->arena.header;
	layout = tier_layout(thread->arena.tier);
	const uint64_t pools[] = { SLOT_OFFSET, layout.shards, layout.nodes, layout.rows,
				   layout.names };

	while (poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, 1) == 0) {
		fill(&arena[garbage() % (sizeof(struct arena_header) / 8)], garbage() % 16 == 0);
		for (int word = 0; word < 20; word++)
			fill(&arena[pools[garbage() % 5] / 8 +
				    key_mix(garbage()) % POOL_WORDS / (1 + seed % 8)],
			     1);
		fill(&head[garbage() % (sizeof(struct pool_head) / 8)], garbage() % 16 == 0);
		fill(&thread->identity, garbage() % 8);
		fill(&thread->frames[garbage() % 4], 4);
		fill(&thread->long_calls, 16);
		lie_to_the_kernel(SLOT_ID(POOL_FOUNDER, thread->arena.number));
	}
	_exit(0);
}
