/* SPDX-License-Identifier: MIT */
#include "collect/kernel/calibrate.h"

#include "collect/kernel/ledger_programs.h"
#include "os/own_code.h"
#include "runtime/memory/family.h"
#include "runtime/memory/stack.h"
#include "runtime/startup/machine.h"
#include "runtime/state/probes.h"
#include "runtime/state/process.h"
#include "runtime/state/thread.h"

#include <bpf/libbpf.h>
#include <stdlib.h>
#include <unistd.h>

/* For a millisecond or so after it wakes, a core can run spans a quarter slower. */
#define WARM_UP_NANOS (2 * NANOS_PER_MILLI)
#define ROUNDS 32
#define TRAPS_A_ROUND 16

#define LEAF(name)                  \
	{                           \
		SPANBPF_SPAN(name); \
	}
#define SIX_LEAVES(prefix) \
	LEAF(prefix "1")   \
	LEAF(prefix "2") LEAF(prefix "3") LEAF(prefix "4") LEAF(prefix "5") LEAF(prefix "6")

static void narrow_spans(void)
{
	for (int tree = 0; tree < SPANS_A_ROUND / 5; tree++) {
		SPANBPF_SPAN("narrow");
		{
			SPANBPF_SPAN("left");
			LEAF("leaf")
		}
		{
			SPANBPF_SPAN("right");
			LEAF("leaf")
		}
	}
}

static void wide_spans(void)
{
	for (int tree = 0; tree < SPANS_A_ROUND / 25; tree++) {
		SPANBPF_SPAN("wide");
		SIX_LEAVES("a") SIX_LEAVES("b") SIX_LEAVES("c") SIX_LEAVES("d")
	}
}

static void read_counter(void)
{
	for (int read = 0; read < 2 * SPANS_A_ROUND; read++)
		span_clock_read(SPAN_CLOCK_COUNTER);
}

static void read_monotonic(void)
{
	for (int read = 0; read < 2 * SPANS_A_ROUND; read++)
		span_clock_read(SPAN_CLOCK_MONOTONIC);
}

static void traps(void)
{
	for (int trap = 0; trap < TRAPS_A_ROUND; trap++)
		spanbpf_probe_count(PATH_KEY_ROOT, 1);
}

static int compare_nanos(const void *first, const void *second)
{
	int64_t left = *(const int64_t *)first, right = *(const int64_t *)second;

	return (left > right) - (left < right);
}

double calibrate_median(int64_t *nanos, size_t rounds)
{
	const size_t middle = rounds / 2;

	qsort(nanos, rounds, sizeof(*nanos), compare_nanos);
	return (double)nanos[middle];
}

static double median_nanos(void (*round)(void), int operations)
{
	int64_t nanos[ROUNDS];

	for (int index = 0; index < ROUNDS; index++) {
		int64_t start = clock_nanos(CLOCK_MONOTONIC);

		round();
		nanos[index] = clock_nanos(CLOCK_MONOTONIC) - start;
	}
	return calibrate_median(nanos, ROUNDS) / operations;
}

enum span_clock calibrate_default_clock(void)
{
	return spanbpf_choose_clock();
}

double calibrate_clock_reads(enum span_clock clock)
{
	return median_nanos(clock == SPAN_CLOCK_COUNTER ? read_counter : read_monotonic,
			    SPANS_A_ROUND);
}

static void grant_all(struct thread *thread, uint64_t limit)
{
	for (uint32_t node = thread->newest_node; node; node--)
		thread->arena.nodes[node].untimed_limit = limit;
	thread->counts = limit != 0;
	spanbpf_set_gates(thread);
}

int calibrate_spans(enum span_clock clock, bool untimed_too, span_round *patched,
		    struct calibration *calibration, struct error *error)
{
	span_round *narrow = patched ? patched : narrow_spans;

	LEAF("start")
	if (!current_thread())
		return error_set(
			error,
			"cannot make an arena to calibrate with; free some memory, or raise `ulimit -v`");
	spanbpf_use_clock(clock);
	/* Spans are timed as under a loader, but without traps, which time themselves. */
	current_thread()->next_trap_cycles = UINT64_MAX;
	spanbpf_semaphores++;
	for (int64_t end = clock_nanos(CLOCK_MONOTONIC) + WARM_UP_NANOS;
	     clock_nanos(CLOCK_MONOTONIC) < end;)
		narrow();
	calibration->narrow_nanos = median_nanos(narrow, SPANS_A_ROUND);
	calibration->wide_nanos = median_nanos(patched ? patched : wide_spans, SPANS_A_ROUND);
	if (untimed_too) {
		grant_all(current_thread(), UINT64_MAX);
		calibration->untimed_nanos = median_nanos(narrow, SPANS_A_ROUND);
		grant_all(current_thread(), 0);
	}
	spanbpf_semaphores--;
	LEAF("stop")
	return 0;
}

static int time_traps(struct ledger_programs *ledger, int own_file, struct calibration *calibration,
		      struct probe_links *links, struct error *error)
{
	struct ledger_reading reading;
	struct probe_programs programs = ledger_programs_for_probes(ledger);
	/*
	 * The probe gets no semaphore, so the kernel and calibrate_spans never write the same word.
	 */
	struct probe_target target = { own_file,
				       getpid(),
				       getpid(),
				       { .code[PROBE_COUNT] = own_code_offset(
						 (uintptr_t)spanbpf_probe_count) } };

	if (probe_links_attach(links, &programs, &target, error))
		return -1;
	calibration->trap_nanos = median_nanos(traps, TRAPS_A_ROUND);
	if (ledger_programs_read(ledger, &reading, error))
		return -1;
	if (reading.all_calls != (uint64_t)ROUNDS * TRAPS_A_ROUND)
		return error_set(
			error,
			"BPF counted %llu of %d hits of a test uprobe; use a kernel whose uprobes work",
			(unsigned long long)reading.all_calls, ROUNDS * TRAPS_A_ROUND);
	return 0;
}

int calibrate_trap(struct calibration *calibration, struct probe_links *links, struct error *error)
{
	int own_file = own_code_open(error);
	struct probe_links own_links = { 0 };
	struct ledger_programs *ledger;
	int result;

	if (own_file < 0)
		return -1;
	ledger = ledger_programs_new(false, error);
	result = ledger ? time_traps(ledger, own_file, calibration, links ? links : &own_links,
				     error)
			: -1;
	probe_links_close(&own_links, NULL);
	ledger_programs_free(ledger);
	close(own_file);
	return result;
}
