/* SPDX-License-Identifier: MIT */
#include "collect/rootless/absences.h"

#include "base/array.h"
#include "base/now.h"
#include "os/process_threads.h"
#include "os/procfs.h"

/* Past this many threads in one round, the scheduler's count is read only once a second. */
#define READS_A_ROUND 32

struct perf_thread *absences_thread(struct absences *absences, uint32_t tid, struct error *error)
{
	struct perf_thread *thread = sorted_table_at(&absences->threads, tid, error);

	if (thread && !thread->own_tid) {
		thread->own_tid = procfs_own_id((pid_t)tid);
		process_thread_queued_nanos((pid_t)tid, &thread->queued_nanos);
		thread->charged_nanos = thread->queued_nanos;
	}
	return thread;
}

void absences_begin(struct perf_thread *thread, uint64_t span_address, bool is_blocked,
		    uint64_t nanos)
{
	thread->watched.key.address = span_address;
	thread->watched.syscall = 0;
	thread->watched.blocked = is_blocked;
	thread->watched.absent_since = nanos;
}

int absences_end(struct absences *absences, struct perf_thread *thread, uint64_t nanos,
		 struct error *error)
{
	struct watched_thread *watched = &thread->watched;
	uint64_t since = watched->absent_since;

	watched->absent_since = 0;
	if (!since || since > nanos)
		return 0;
	if (array_reserve(absences->ended, absences->ended_capacity, absences->ended_count + 1,
			  error))
		return -1;
	absences->ended[absences->ended_count++] =
		(struct event){ watched->blocked ? EVENT_BLOCKED : EVENT_RUN_QUEUE,
				watched->key.pid,
				(uint32_t)thread->tid,
				watched->syscall,
				watched->key.address,
				since,
				nanos };
	thread->wakeups += watched->blocked;
	thread->charged_nanos += watched->blocked ? 0 : nanos - since;
	return 0;
}

/* Returns how much of a blocked absence was spent waiting for a CPU after the wake-up. */
static uint64_t take_share(struct perf_thread *thread, uint64_t absence_nanos)
{
	uint64_t share = thread->queued_nanos > thread->charged_nanos
				 ? (thread->queued_nanos - thread->charged_nanos) / thread->wakeups
				 : 0;

	share = share < absence_nanos ? share : absence_nanos;
	thread->wakeups--;
	thread->charged_nanos += share;
	return share;
}

static int queue_part(struct event_queue *events, struct event part, struct error *error)
{
	struct event *room;

	if (!events || part.start == part.end)
		return 0;
	room = event_queue_add(events, sizeof(part), error);
	if (room)
		*room = part;
	return room ? 0 : -1;
}

static int charge(struct absences *absences, const struct event *absence,
		  struct charge_table *table, struct event_queue *events, struct error *error)
{
	struct charges *charges = charge_table_at(
		table, &(struct charge_key){ absence->address, absence->pid, 0, 0 });
	struct event blocked = *absence, queued = *absence;

	blocked.end = absence->kind == EVENT_BLOCKED
			      ? absence->end - take_share(sorted_table_find(&absences->threads,
									    absence->tid),
							  absence->end - absence->start)
			      : absence->start;
	queued.kind = EVENT_RUN_QUEUE;
	queued.start = blocked.end;
	if (!charges)
		return 0;
	charges->settled_nanos = absence->end;
	charges->amounts[CHARGE_BLOCKED_NANOS] += blocked.end - blocked.start;
	charges->amounts[CHARGE_RUN_QUEUE_NANOS] += queued.end - queued.start;
	charges->amounts[absence->kind == EVENT_BLOCKED ? CHARGE_VOLUNTARY_SWITCHES
							: CHARGE_INVOLUNTARY_SWITCHES]++;
	return queue_part(events, blocked, error) ? -1 : queue_part(events, queued, error);
}

int absences_settle(struct absences *absences, struct charge_table *charges,
		    struct event_queue *events, uint64_t now_nanos, struct error *error)
{
	size_t reads = 0, kept = 0;

	for (size_t index = 0; index < absences->threads.count; index++) {
		struct perf_thread *thread = &absences->threads.items[index];

		if (thread->wakeups &&
		    (reads++ < READS_A_ROUND ||
		     now_nanos - thread->read_nanos > NANOS_PER_SECOND) &&
		    process_thread_queued_nanos((pid_t)thread->tid, &thread->queued_nanos))
			thread->read_nanos = now_nanos;
	}
	for (size_t index = 0; index < absences->ended_count; index++)
		if (charge(absences, &absences->ended[index], charges, events, error))
			return -1;
	absences->ended_count = 0;
	for (size_t index = 0; index < absences->threads.count; index++) {
		const struct perf_thread *thread = &absences->threads.items[index];

		if (!thread->has_exited)
			absences->threads.items[kept++] = *thread;
		else if (queue_part(events,
				    (struct event){ .kind = EVENT_EXIT,
						    .tid = (uint32_t)thread->tid,
						    .end = now_nanos },
				    error))
			return -1;
	}
	absences->threads.count = kept;
	return 0;
}

void absences_release(struct absences *absences)
{
	free(absences->threads.items);
	free(absences->ended);
}
