/* SPDX-License-Identifier: MIT */
#include "collect/causes/charges.h"

#include "collect/counters/buckets.h"
#include "collect/counters/syscall_names.h"

/* These follow the kernel's own amounts, and are for the leaf of a system call. */
enum {
	BOOKED_SYSCALL_NANOS = CHARGE_KINDS,
	BOOKED_KINDS
};

/*
 * `now` includes waits and system calls that have not ended. A reading can catch those early or
 * miss them, so `now` can seem to fall. `shown` is what the windows have had, and only rises.
 */
struct charge_record {
	struct charge_key key;
	uint64_t now[BOOKED_KINDS], shown[BOOKED_KINDS];
	uint64_t absences_settled_nanos, syscalls_settled_nanos;
};

struct pass {
	struct charge_book *book;
	const struct watched_tracee *tracee;
	struct accumulator *accumulator;
	bool baseline;
	struct error *error;
};

static const enum metric charged_metrics[BOOKED_KINDS] = {
	[CHARGE_BLOCKED_NANOS] = METRIC_BLOCKED,
	[CHARGE_RUN_QUEUE_NANOS] = METRIC_RUN_QUEUE,
	[CHARGE_VOLUNTARY_SWITCHES] = METRIC_VOLUNTARY_SWITCHES,
	[CHARGE_INVOLUNTARY_SWITCHES] = METRIC_INVOLUNTARY_SWITCHES,
	[CHARGE_MINOR_FAULTS] = METRIC_MINOR_FAULTS,
	[CHARGE_MAJOR_FAULTS] = METRIC_MAJOR_FAULTS,
	[CHARGE_CYCLES] = METRIC_CYCLES,
	[CHARGE_INSTRUCTIONS] = METRIC_INSTRUCTIONS,
	[CHARGE_CACHE_MISSES] = METRIC_CACHE_MISSES,
	[CHARGE_BRANCH_MISSES] = METRIC_BRANCH_MISSES,
	[CHARGE_CPU_CLOCK_NANOS] = METRIC_CPU_CLOCK,
	[BOOKED_SYSCALL_NANOS] = METRIC_TOTAL,
};

/* A span address that is newer than the capture waits for the next snapshot. */
static bool is_ours(const struct pass *pass, const struct charge_key *key)
{
	return key->pid == (uint32_t)pass->tracee->pid &&
	       !engine_is_yet_to_see(pass->tracee->spans, key->address);
}

static struct charge_record *record_at(const struct pass *pass, const struct charge_key *key)
{
	struct charge_record *record = keyed_array_at(
		&pass->book->records, path_key(key->address, key->syscall), pass->error);

	if (record)
		record->key = *key;
	return record;
}

/* Sets `*path` to 0 if the address is in no span, or if this is the baseline. */
static int find_path(const struct pass *pass, const struct charge_key *key, uint32_t *path)
{
	*path = pass->baseline ? 0 : engine_path_at(pass->tracee->spans, key->address);
	return syscall_descend(pass->accumulator, path, key->syscall, pass->error);
}

static int gather_charges(const struct pass *pass, const struct charge_key *key,
			  const struct charges *charges)
{
	struct charge_record *record = record_at(pass, key);

	if (!record)
		return -1;
	memcpy(record->now, charges->amounts, sizeof(charges->amounts));
	record->absences_settled_nanos = charges->settled_nanos;
	return 0;
}

/*
 * Buckets are read one by one. So even if one has a call that began after the capture, the call
 * before it may have been missing from its own bucket when that bucket was read.
 */
static bool is_of_a_later_call(const struct pass *pass, const struct bucket_totals *totals)
{
	uint64_t mean = totals->calls ? totals->nanos / totals->calls : 0;

	return totals->settled_nanos > pass->tracee->captured_nanos + mean + mean / 8;
}

static int gather_syscalls(const struct pass *pass, const struct charge_key *key,
			   const struct bucket_totals *totals)
{
	uint64_t hash = path_key(key->address, (uint64_t)key->bucket << 16 | key->syscall);
	struct bucket_totals *shown = keyed_array_at(&pass->book->buckets, hash, pass->error);
	struct charge_record *record = record_at(pass, key);
	uint32_t path;

	if (!shown || !record)
		return -1;
	record->now[BOOKED_SYSCALL_NANOS] += totals->nanos;
	if (totals->settled_nanos > record->syscalls_settled_nanos &&
	    !is_of_a_later_call(pass, totals))
		record->syscalls_settled_nanos = totals->settled_nanos;
	if (totals->calls <= shown->calls)
		return 0;
	return find_path(pass, key, &path)
		       ? -1
		       : buckets_add(pass->accumulator, path, shown, totals, pass->error);
}

static int gather_unfinished(const struct pass *pass, const struct watched_thread *thread)
{
	struct charge_record *record = record_at(pass, &thread->key);
	uint64_t now = pass->tracee->captured_nanos;
	uint32_t path;

	if (!record)
		return -1;
	if (thread->absent_since && thread->absent_since <= now &&
	    thread->absent_since >= record->absences_settled_nanos) {
		uint64_t woken =
			!thread->blocked ? thread->absent_since
			: thread->woken_at >= thread->absent_since && thread->woken_at < now
				? thread->woken_at
				: now;

		record->now[CHARGE_BLOCKED_NANOS] += woken - thread->absent_since;
		record->now[CHARGE_RUN_QUEUE_NANOS] += now - woken;
	}
	if (!thread->key.syscall || !thread->syscall_since || thread->syscall_since > now ||
	    thread->syscall_since < record->syscalls_settled_nanos)
		return 0;
	record->now[BOOKED_SYSCALL_NANOS] += now - thread->syscall_since;
	if (find_path(pass, &thread->key, &path))
		return -1;
	if (path)
		accumulator_window(pass->accumulator)->paths[path].values[METRIC_OPEN]++;
	return 0;
}

static int show(const struct pass *pass, struct charge_record *record)
{
	uint32_t path = 0;

	for (int kind = 0; kind < BOOKED_KINDS; kind++) {
		if (record->now[kind] <= record->shown[kind])
			continue;
		if (!path && find_path(pass, &record->key, &path))
			return -1;
		if (path)
			*path_column(&accumulator_window(pass->accumulator)->paths[path],
				     charged_metrics[kind]) +=
				record->now[kind] - record->shown[kind];
		record->shown[kind] = record->now[kind];
	}
	memset(record->now, 0, sizeof(record->now));
	return 0;
}

int charges_apply(struct charge_book *book, const struct watched_tracee *tracee,
		  const struct watcher_reading *reading, bool baseline, struct error *error)
{
	const struct pass pass = { book, tracee, tracee->context->accumulator, baseline, error };

	for (size_t index = 0; index < reading->charge_count; index++)
		if (is_ours(&pass, &reading->keys[index]) &&
		    gather_charges(&pass, &reading->keys[index], &reading->charges[index]))
			return -1;
	for (size_t index = 0; index < reading->syscall_count; index++)
		if (is_ours(&pass, &reading->syscall_keys[index]) &&
		    gather_syscalls(&pass, &reading->syscall_keys[index],
				    &reading->syscalls[index]))
			return -1;
	for (size_t index = 0; index < reading->thread_count; index++)
		if (is_ours(&pass, &reading->threads[index].key) &&
		    gather_unfinished(&pass, &reading->threads[index]))
			return -1;
	for (size_t index = 0; index < book->records.count; index++)
		if (show(&pass, &book->records.items[index]))
			return -1;
	return 0;
}

void charges_release(struct charge_book *book)
{
	keyed_array_release(&book->records);
	keyed_array_release(&book->buckets);
}
