/* SPDX-License-Identifier: MIT */
/*
 * A journal holds what BPF would otherwise copy from a thread: its slow calls, and each call that
 * was long enough to have had a context switch or a sample in it. It fills a slot of its own.
 *
 *   struct slot, as in any slot | struct journal_head | ring of reports | ring of calls
 *
 * The thread overwrites the oldest entries and never waits. Each reader keeps its own position, and
 * looks at the head again after a copy. These layouts are part of ARENA_VERSION.
 */
#ifndef SPANBPF_JOURNAL_H
#define SPANBPF_JOURNAL_H

#include <spanbpf/slots.h>
#include <spanbpf/trail.h>

#define JOURNAL_HEAD_OFFSET SLOT_SHARD_OFFSET
#define JOURNAL_RINGS_OFFSET SLOT_NAMES_OFFSET
/* A switch or a sample makes a call take longer than this. */
#define JOURNAL_CALL_NANOS 1000

struct journal_head {
	uint64_t calls; /* how many have been written; stored after each, with release */
	/* The same for the reports: their number above their words, in 32 bits each. Both wrap. */
	uint64_t reports;
};

struct journal_call {
	uint64_t start, end; /* in cycles */
	uint64_t mark;
	uint32_t node, tid;
};

/* A report may wrap round the end of its ring. */
struct journal_report {
	struct slow_report report;
	uint32_t lease; /* whose rule it met */
	uint32_t count;
	struct trail_call inside[];
};

#define JOURNAL_REPORT_WORDS(count) \
	((sizeof(struct journal_report) + (count) * sizeof(struct trail_call)) / sizeof(uint64_t))

struct journal {
	struct journal_head *head; /* NULL if there is no journal */
	uint64_t *reports;
	struct journal_call *calls;
	uint32_t report_words; /* a power of two */
	uint32_t call_count;
};

static inline struct journal journal_in(char *slot, uint32_t tier)
{
	uint64_t report_bytes = tier_bytes(tier) / 4;

	return (struct journal){
		(struct journal_head *)(slot + JOURNAL_HEAD_OFFSET),
		(uint64_t *)(slot + JOURNAL_RINGS_OFFSET),
		(struct journal_call *)(slot + JOURNAL_RINGS_OFFSET + report_bytes),
		(uint32_t)(report_bytes / sizeof(uint64_t)),
		(uint32_t)((3 * report_bytes - JOURNAL_RINGS_OFFSET) / sizeof(struct journal_call))
	};
}

#endif
