/* SPDX-License-Identifier: MIT */
#include "collect/rootless/process_scan.h"

#include "base/array.h"
#include "base/now.h"
#include "base/sorted_table.h"
#include "os/descendants.h"
#include "os/procfs.h"

#include <fcntl.h>
#include <spanbpf/key.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define GAP_NANOS_MIN (90 * NANOS_PER_MILLI)
/* The gap is at least this many times what a scan takes. */
#define GAP_RATIO 200
/* A process that is not followed is watched for an exec for only this long. */
#define YOUNG_NANOS (5 * NANOS_PER_SECOND)

struct seen_process {
	uint64_t pid;
	/* Where its code and stack are, which a fork keeps and an exec changes; 0 if not known. */
	uint64_t image;
	int64_t young_until_nanos;
	pid_t parent;
	bool is_new, is_listed, has_ended;
	struct process_record record;
};

struct process_scan {
	struct process_events base;
	SORTED_TABLE(struct seen_process) processes;
	struct process_event *events;
	size_t event_count, event_capacity;
	pid_t *pids;
	struct process_record *records;
	size_t pid_capacity, record_capacity;
	int64_t next_scan_nanos;
	uint64_t lost;
};

#define OWN(events) ((struct process_scan *)(events))

static void tell(struct process_scan *scan, const struct seen_process *process,
		 enum process_event_kind kind)
{
	struct error ignored;

	if (array_reserve(scan->events, scan->event_capacity, scan->event_count + 1, &ignored))
		scan->lost += process->record.set_id != 0;
	else
		scan->events[scan->event_count++] =
			(struct process_event){ (uint32_t)process->pid, kind, process->record };
}

static void tell_of_exec(struct process_scan *scan, struct seen_process *process)
{
	tell(scan, process, PROCESS_EVENT_EXEC);
	process->record.cover = 0;
}

static void look_at(struct process_scan *scan, struct seen_process *process)
{
	uint64_t fields[STAT_FIELDS], image;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/stat", (int)process->pid);
	if (!procfs_read_stat(AT_FDCWD, path, fields))
		return;
	process->parent = (pid_t)fields[STAT_PARENT];
	process->has_ended = fields[STAT_STATE] == 'Z' && fields[STAT_THREADS] <= 1;
	if (!fields[STAT_STACK_START])
		return;
	image = path_key(fields[STAT_CODE_START], fields[STAT_STACK_START]);
	if (process->image && process->image != image)
		tell_of_exec(scan, process);
	process->image = image;
}

/* A daemon's parent may have gone already, but a followed process has had the same image. */
static const struct seen_process *find_relative(const struct process_scan *scan,
						const struct seen_process *orphan)
{
	for (size_t index = 0; orphan->image && index < scan->processes.count; index++)
		if (scan->processes.items[index].record.set_id &&
		    scan->processes.items[index].image == orphan->image)
			return &scan->processes.items[index];
	return NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): it goes up through the new processes, each of them once */
static void welcome(struct process_scan *scan, struct seen_process *process)
{
	struct seen_process *parent =
		sorted_table_find(&scan->processes, (uint64_t)process->parent);
	const struct seen_process *origin = parent;

	process->is_new = false;
	if (parent && parent->is_new)
		welcome(scan, parent);
	if (!parent || (!parent->record.set_id && parent->image != process->image))
		origin = find_relative(scan, process);
	if (process->has_ended || process->record.set_id)
		return;
	if (origin)
		process->record = (struct process_record){ .set_id = origin->record.set_id,
							   .cover = origin->record.cover };
	if (process->record.set_id && !process->record.cover)
		tell(scan, process, PROCESS_EVENT_FORK);
	if (!origin || (process->image && origin->image != process->image))
		tell_of_exec(scan, process);
}

static void forget_the_dead(struct process_scan *scan)
{
	size_t kept = 0;

	for (size_t index = 0; index < scan->processes.count; index++) {
		struct seen_process process = scan->processes.items[index];

		if (process.has_ended && !process.record.is_kept)
			process.record = (struct process_record){ 0 };
		if (!process.is_listed && !process.record.is_kept)
			continue;
		process.is_listed = false;
		scan->processes.items[kept++] = process;
	}
	scan->processes.count = kept;
}

static int take_scan(struct process_scan *scan, struct error *error)
{
	int64_t start = clock_nanos(CLOCK_MONOTONIC), cost = -clock_nanos(CLOCK_THREAD_CPUTIME_ID),
		gap;
	bool is_first = !scan->next_scan_nanos;
	struct pid_list all = { 0 };
	int result = processes_list(&all, error);

	for (size_t index = 0; result == 0 && index < all.count; index++) {
		struct seen_process *process =
			sorted_table_at(&scan->processes, (uint64_t)all.items[index], error);

		if (!process) {
			result = -1;
			break;
		}
		process->is_listed = true;
		process->is_new = !process->young_until_nanos && !is_first;
		if (!process->young_until_nanos)
			process->young_until_nanos = is_first ? start + 1 : start + YOUNG_NANOS;
		if (process->record.set_id || start < process->young_until_nanos)
			look_at(scan, process);
	}
	free(all.items);
	for (size_t index = 0; index < scan->processes.count; index++)
		if (scan->processes.items[index].is_new)
			welcome(scan, &scan->processes.items[index]);
	if (result == 0)
		forget_the_dead(scan);

	cost += clock_nanos(CLOCK_THREAD_CPUTIME_ID);
	gap = GAP_RATIO * cost > GAP_NANOS_MIN && !is_first ? GAP_RATIO * cost : GAP_NANOS_MIN;
	scan->next_scan_nanos = start + gap;
	timerfd_settime(scan->base.descriptor, 0,
			&(struct itimerspec){
				.it_value = { gap / NANOS_PER_SECOND, gap % NANOS_PER_SECOND } },
			NULL);
	return result;
}

static void visit(struct process_events *events)
{
	struct process_scan *scan = OWN(events);
	struct error ignored; /* the next scan makes up for it */

	if (clock_nanos(CLOCK_MONOTONIC) >= scan->next_scan_nanos)
		take_scan(scan, &ignored);
	for (size_t index = 0; index < scan->event_count; index++) {
		struct process_event event = scan->events[index];

		events->visitor(&event, events->context);
	}
	scan->event_count = 0;
}

static uint64_t take_lost(struct process_events *events, uint32_t set_id)
{
	uint64_t lost = OWN(events)->lost;

	(void)set_id;
	OWN(events)->lost = 0;
	return lost;
}

static struct process_record get(const struct process_events *events, pid_t pid)
{
	const struct seen_process *process =
		sorted_table_find(&OWN(events)->processes, (uint64_t)pid);

	return process ? process->record : (struct process_record){ 0 };
}

static void set(struct process_events *events, pid_t pid, const struct process_record *record,
		bool may_add)
{
	struct process_scan *scan = OWN(events);
	struct error ignored; /* its children are then not followed */
	struct seen_process *process =
		may_add ? sorted_table_at(&scan->processes, (uint64_t)pid, &ignored)
			: sorted_table_find(&scan->processes, (uint64_t)pid);

	if (!process || (!may_add && !process->record.set_id))
		return;
	/* The caller knows of the program that it runs now. */
	if (record && (!process->record.set_id || record->cover != process->record.cover)) {
		process->image = 0;
		look_at(scan, process);
	}
	process->record = record ? *record : (struct process_record){ 0 };
}

static int list_records(struct process_events *events, struct process_records *list,
			struct error *error)
{
	struct process_scan *scan = OWN(events);
	size_t count = 0;

	if (take_scan(scan, error) ||
	    array_reserve(scan->pids, scan->pid_capacity, scan->processes.count, error) ||
	    array_reserve(scan->records, scan->record_capacity, scan->processes.count, error))
		return -1;
	for (size_t index = 0; index < scan->processes.count; index++) {
		scan->pids[count] = (pid_t)scan->processes.items[index].pid;
		scan->records[count] = scan->processes.items[index].record;
		count += scan->records[count].set_id != 0;
	}
	*list = (struct process_records){ scan->pids, scan->records, count };
	return 0;
}

static void free_scan(struct process_events *events)
{
	struct process_scan *scan = OWN(events);

	if (events->descriptor >= 0)
		close(events->descriptor);
	free(scan->processes.items);
	free(scan->events);
	free(scan->pids);
	free(scan->records);
	free(scan);
}

static const struct process_events_type scan_type = {
	.free = free_scan,
	.visit = visit,
	.take_lost = take_lost,
	.get = get,
	.set = set,
	.list = list_records,
};

struct process_events *process_scan_new(process_event_visitor *visitor, void *context,
					struct error *error)
{
	struct process_scan *scan = calloc(1, sizeof(*scan));

	if (!scan) {
		(void)error_no_memory(error);
		return NULL;
	}
	scan->base =
		(struct process_events){ &scan_type, timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
					 visitor, context };
	if (scan->base.descriptor < 0)
		error_format_errno(error, "make a timer");
	else if (take_scan(scan, error) == 0)
		return &scan->base;
	free_scan(&scan->base);
	return NULL;
}
