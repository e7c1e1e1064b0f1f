/* SPDX-License-Identifier: MIT */
#include "collect/runtimes/leased/journals.h"

#include "collect/runtimes/leased/family_reading.h"
#include "collect/runtimes/leased/naming.h"

#include <math.h>

struct reading {
	struct leased_family *family;
	const struct pool *pool;
	struct open_slot *slot;
	struct journal_intake *intake;
	struct error *error;
};

static int64_t to_nanos(const struct reading *reading, uint64_t cycles)
{
	return timebase_nanos(reading->intake->timebase, family_clock(reading->family), cycles);
}

/* Where the slot's nodes are in the program. */
static uint64_t nodes_address(const struct reading *reading)
{
	const struct arena_view *view = &reading->slot->view;

	return reading->pool->shape->address + view->pool_offset + view->layout.nodes;
}

static struct thread_spans *spans_of(const struct reading *reading, uint32_t tid)
{
	struct thread_spans *spans = span_history_thread(
		reading->intake->history, reading->family->file.header.semaphores_address, tid,
		reading->error);

	if (spans && reading->slot) {
		spans->pool_start = reading->pool->shape->address;
		spans->pool_end =
			spans->pool_start + pool_tier(reading->pool->shape, SLOT_TIERS).offset;
	}
	return spans;
}

/* The open spans are the chain of last children from the root, which is node 1. */
static int read_open_spans(const struct reading *reading)
{
	const struct arena_view *view = &reading->slot->view;
	const struct arena_node *nodes = (const void *)(view->memory + view->layout.nodes);
	const struct arena_shard *shard = (const void *)(view->memory + view->layout.shards);
	uint64_t used = SHARED_READ(((const struct arena_header *)view->memory)->nodes_used);
	struct thread_spans *spans;

	if ((SHARED_READ(reading->slot->shared->state) & SLOT_STAGE_MASK) != SLOT_HELD || used < 2)
		return 0;
	spans = spans_of(reading, SHARED_READ(shard->tid));
	for (uint64_t parent = 1, depth = 0; spans && depth < PATH_DEPTH_MAX; depth++) {
		uint64_t address = (uintptr_t)SHARED_READ(nodes[parent].last_child);
		uint64_t index = (address - nodes_address(reading)) / sizeof(*nodes);
		struct timed_span span = { .end = INT64_MAX, .address = address };

		if (index <= parent || index >= used || index >= view->layout.node_capacity ||
		    !(SHARED_READ(nodes[index].time) & 1))
			return 0;
		span.start = to_nanos(reading, SHARED_READ(nodes[index].start_cycles));
		span.mark = SHARED_READ(nodes[index].open_mark);
		if (SHARED_READ(nodes[index].kind) != NAME_LABEL &&
		    thread_spans_add(spans, &span, reading->error))
			return -1;
		parent = index;
	}
	return spans ? 0 : -1;
}

static int read_calls(const struct reading *reading)
{
	const struct journal *journal = &reading->slot->journal;
	const struct arena_view *view = &reading->slot->view;
	const struct arena_node *nodes = (const void *)(view->memory + view->layout.nodes);
	uint64_t written = SHARED_READ(journal->head->calls),
		 next = reading->slot->journal_read.calls;
	bool has_gap = written - next >= journal->call_count;

	reading->intake->fullest =
		fmax(reading->intake->fullest, (double)(written - next) / journal->call_count);
	reading->slot->journal_read.calls = written;
	for (next = has_gap ? written - journal->call_count + 1 : next; next != written; next++) {
		struct journal_call call = journal->calls[next % journal->call_count];
		struct timed_span span = { .start = to_nanos(reading, call.start),
					   .end = to_nanos(reading, call.end),
					   .address = nodes_address(reading) +
						      call.node * sizeof(*nodes),
					   .mark = call.mark };
		struct thread_spans *spans;

		/* Acquire: the copy is over before the head says whether it was overwritten. */
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (SHARED_READ(journal->head->calls) - next >= journal->call_count) {
			has_gap = true;
			continue;
		}
		if (call.node >= view->layout.node_capacity ||
		    SHARED_READ(nodes[call.node].kind) == NAME_LABEL)
			continue;
		spans = spans_of(reading, call.tid);
		if (!spans || thread_spans_add(spans, &span, reading->error))
			return -1;
		spans->unknown_until = has_gap ? span.end : spans->unknown_until;
		has_gap = false;
	}
	return 0;
}

static void copy_words(const struct journal *journal, uint32_t position, void *to, size_t bytes)
{
	for (size_t done = 0; done < bytes; done += sizeof(uint64_t)) {
		uint64_t word = SHARED_READ(journal->reports[position++ % journal->report_words]);

		memcpy((char *)to + done, &word, sizeof(word));
	}
}

/* The thread may be writing a report of up to a quarter of the ring beyond its head. */
static bool is_intact(const struct journal *journal, uint32_t position)
{
	return (uint32_t)SHARED_READ(journal->head->reports) - position <=
	       journal->report_words / 4 * 3;
}

/* Any tracee of the family can name the spans of all its processes. */
static uint32_t owner_of(const struct reading *reading)
{
	const struct invitee *invitee =
		family_find_invitee(reading->family, reading->slot->process_id);

	if (!invitee || !invitee->tracee)
		for (invitee = reading->family->invitees; invitee && !invitee->tracee;)
			invitee = invitee->next;
	return invitee ? (uint32_t)invitee->pid : 0;
}

static int queue_report(const struct reading *reading, const struct journal_report *report,
			const struct trail_call *inside)
{
	size_t bytes = report->count * sizeof(*inside);
	struct slow_event *slow =
		event_queue_add(reading->intake->slow_calls, sizeof(*slow) + bytes, reading->error);

	if (!slow)
		return -1;
	*slow = (struct slow_event){
		.event = { .kind = EVENT_SLOW_CALL,
			   .pid = owner_of(reading),
			   .tid = report->report.tid,
			   .address = reading->family->file.header.semaphores_address },
		.report = report->report,
		.count = report->count,
		.own_pid = reading->slot->pid
	};
	memcpy(slow->inside, inside, bytes);
	return 0;
}

/* A call that has ended since the watcher's moment waits, so that its switches come before it. */
static int read_reports(const struct reading *reading)
{
	const struct journal *journal = &reading->slot->journal;
	uint64_t *read = &reading->slot->journal_read.reports,
		 written = SHARED_READ(journal->head->reports);
	uint32_t position = (uint32_t)*read, number = (uint32_t)(*read >> 32);
	uint64_t until = reading->intake->timebase->latest.cycles[family_clock(reading->family)];
	struct trail_call inside[TRAIL_CALLS];
	struct journal_report report;

	reading->intake->fullest =
		fmax(reading->intake->fullest,
		     (double)((uint32_t)written - position) / journal->report_words);
	for (; position != (uint32_t)written; number++) {
		copy_words(journal, position, &report, sizeof(report));
		if (report.count > TRAIL_CALLS ||
		    JOURNAL_REPORT_WORDS(report.count) > (uint32_t)written - position)
			break;
		copy_words(journal, position + JOURNAL_REPORT_WORDS(0), inside,
			   report.count * sizeof(*inside));
		if (!is_intact(journal, position))
			break;
		if (report.report.start + report.report.cycles > until &&
		    !reading->slot->is_final) {
			*read = (uint64_t)number << 32 | position;
			return 0;
		}
		if (report.lease == reading->family->lease.reader.index &&
		    queue_report(reading, &report, inside))
			return -1;
		position += (uint32_t)JOURNAL_REPORT_WORDS(report.count);
	}
	reading->intake->lost_slow_calls += (uint32_t)(written >> 32) - number;
	*read = written;
	return 0;
}

/* The open spans are read first, so that a call which ends meanwhile is found in one place or both.
 */
static int read_slot(const struct reading *reading)
{
	uint32_t flags = reading->family->lease.entry->flags;
	struct open_slot *slot = reading->slot;

	if (!slot->journal.head) {
		reading->intake->lost_events += !slot->journal_read.calls;
		slot->journal_read.calls = 1;
		return 0;
	}
	if ((flags & LEASE_JOURNALS_CALLS) && (read_open_spans(reading) || read_calls(reading)))
		return -1;
	return flags & LEASE_JOURNALS_SLOW_CALLS ? read_reports(reading) : 0;
}

/* The span address of a thread that has not woken is that of its stack. */
static int add_idle_threads(const struct reading *reading, const struct invitee *invitee)
{
	for (size_t stack = 0; invitee->asleep && stack < invitee->threads.shard_count; stack++) {
		const struct arena_shard *thread = &invitee->threads.shards[stack];
		struct timed_span span = { .start = INT64_MIN,
					   .end = INT64_MAX,
					   .address = thread->frames_address };
		struct thread_spans *spans =
			thread->state_changes ? NULL : spans_of(reading, thread->tid);

		if (!thread->state_changes &&
		    (!spans || thread_spans_add(spans, &span, reading->error)))
			return -1;
	}
	return 0;
}

int journals_read(struct leased_family *family, struct journal_intake *intake, struct error *error)
{
	struct reading reading = { .family = family, .intake = intake, .error = error };

	if (family_find_new(family, error))
		return -1;
	for (reading.pool = family->pools; reading.pool < family->pools + POOL_KINDS;
	     reading.pool++) {
		for (size_t index = 0; reading.pool->reads_journals && index < reading.pool->count;
		     index++) {
			reading.slot = reading.pool->slots[index];
			if (!reading.slot->is_spent && read_slot(&reading))
				return -1;
		}
	}
	reading.slot = NULL;
	for (const struct invitee *invitee = family->invitees; invitee; invitee = invitee->next)
		if (add_idle_threads(&reading, invitee))
			return -1;
	return 0;
}
