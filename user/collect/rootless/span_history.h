/* SPDX-License-Identifier: MIT */
/*
 * Without BPF, nothing can look at a thread's open span when the kernel has an event for it. This
 * history of each thread's recent calls finds that span afterwards, from the event's time.
 */
#ifndef SPANBPF_COLLECT_ROOTLESS_SPAN_HISTORY_H
#define SPANBPF_COLLECT_ROOTLESS_SPAN_HISTORY_H

#include "base/sorted_table.h"

#include <stdbool.h>

struct timed_span {
	int64_t start, end; /* CLOCK_MONOTONIC; the end of an open span is INT64_MAX */
	uint64_t address, mark;
	size_t outer; /* the index of the next span that began earlier */
};

struct thread_spans {
	uint64_t key;
	struct timed_span *spans;
	size_t count, capacity;
	int64_t unknown_until;	       /* calls that ended before this may be missing */
	uint64_t pool_start, pool_end; /* the addresses of the runtime's shared memory */
	bool is_ready;		       /* for a search */
};

/* Start with all zeros. */
struct span_history {
	SORTED_TABLE(struct thread_spans) threads;
};

/* The id is the thread's own. Returns NULL on failure. The pointer is good until the next call. */
struct thread_spans *span_history_thread(struct span_history *history, uint64_t family,
					 uint32_t own_tid, struct error *error);
int thread_spans_add(struct thread_spans *thread, const struct timed_span *span,
		     struct error *error);
/*
 * Finds the innermost span at that moment. Its address is SPAN_ADDRESS_NONE if there was none, and
 * 0 if that is no longer known.
 */
struct timed_span span_history_find(struct span_history *history, uint64_t family, uint32_t own_tid,
				    int64_t nanos);
bool span_history_is_in_pool(const struct span_history *history, uint64_t family, uint32_t own_tid,
			     uint64_t address);
/* Forgets the open spans, and the calls that had ended by that moment. */
void span_history_advance(struct span_history *history, int64_t nanos);
void span_history_release(struct span_history *history);

#endif
