/* SPDX-License-Identifier: MIT */
#include "collect/rootless/span_history.h"

#include "base/array.h"

#include <spanbpf/charges.h>
#include <spanbpf/key.h>
#include <stdlib.h>

static uint64_t key_of(uint64_t family, uint32_t own_tid)
{
	return key_mix(family) << 32 | own_tid;
}

struct thread_spans *span_history_thread(struct span_history *history, uint64_t family,
					 uint32_t own_tid, struct error *error)
{
	return sorted_table_at(&history->threads, key_of(family, own_tid), error);
}

int thread_spans_add(struct thread_spans *thread, const struct timed_span *span,
		     struct error *error)
{
	if (array_reserve(thread->spans, thread->capacity, thread->count + 1, error))
		return -1;
	thread->spans[thread->count++] = *span;
	thread->is_ready = false;
	return 0;
}

/* An inner span comes before those around it. */
static int compare_spans(const void *first, const void *second)
{
	const struct timed_span *left = first, *right = second;

	if (left->end != right->end)
		return left->end < right->end ? -1 : 1;
	if (left->start != right->start)
		return left->start > right->start ? -1 : 1;
	return (left->address < right->address) - (left->address > right->address);
}

static void make_ready(struct thread_spans *thread)
{
	struct timed_span *spans = thread->spans;

	if (thread->count)
		qsort(spans, thread->count, sizeof(*spans), compare_spans);
	for (size_t index = thread->count; index-- > 0;) {
		size_t outer = index + 1;

		while (outer < thread->count && spans[outer].start >= spans[index].start)
			outer = spans[outer].outer;
		spans[index].outer = outer;
	}
	thread->is_ready = true;
}

struct timed_span span_history_find(struct span_history *history, uint64_t family, uint32_t own_tid,
				    int64_t nanos)
{
	struct thread_spans *thread = sorted_table_find(&history->threads, key_of(family, own_tid));
	size_t index = 0;

	if (!thread)
		return (struct timed_span){ .address = SPAN_ADDRESS_NONE };
	if (nanos < thread->unknown_until)
		return (struct timed_span){ 0 };
	if (!thread->is_ready)
		make_ready(thread);
	for (size_t high = thread->count; index < high;) {
		size_t middle = index + (high - index) / 2;

		if (thread->spans[middle].end < nanos)
			index = middle + 1;
		else
			high = middle;
	}
	while (index < thread->count && thread->spans[index].start > nanos)
		index = thread->spans[index].outer;
	return index < thread->count ? thread->spans[index]
				     : (struct timed_span){ .address = SPAN_ADDRESS_NONE };
}

bool span_history_is_in_pool(const struct span_history *history, uint64_t family, uint32_t own_tid,
			     uint64_t address)
{
	const struct thread_spans *thread =
		sorted_table_find(&history->threads, key_of(family, own_tid));

	return thread && address >= thread->pool_start && address < thread->pool_end;
}

void span_history_advance(struct span_history *history, int64_t nanos)
{
	size_t threads = 0;

	for (size_t next = 0; next < history->threads.count; next++) {
		struct thread_spans thread = history->threads.items[next];
		size_t kept = 0;

		for (size_t index = 0; index < thread.count; index++)
			if (thread.spans[index].end > nanos && thread.spans[index].end != INT64_MAX)
				thread.spans[kept++] = thread.spans[index];
		/* A thread keeps its memory for as long as each round has a use for it. */
		if (!thread.count) {
			free(thread.spans);
			continue;
		}
		thread.count = kept;
		thread.is_ready = false;
		history->threads.items[threads++] = thread;
	}
	history->threads.count = threads;
}

void span_history_release(struct span_history *history)
{
	for (size_t index = 0; index < history->threads.count; index++)
		free(history->threads.items[index].spans);
	free(history->threads.items);
}
