/* SPDX-License-Identifier: MIT */
#include "collect/target/process_set.h"

#include "base/array.h"
#include "base/quantity.h"
#include "collect/kernel/bpf_process_events.h"
#include "collect/rootless/process_scan.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#define TRY_GAP_NANOS_MIN (5 * NANOS_PER_MILLI)
#define TRY_GAP_NANOS_MAX (10 * NANOS_PER_SECOND)

struct process_events *process_events_new(bool uses_bpf, process_event_visitor *visitor,
					  void *context, struct error *error)
{
	return uses_bpf ? bpf_process_events_new(visitor, context, error)
			: process_scan_new(visitor, context, error);
}

int process_set_init(struct process_set *set, struct process_events *events, uint32_t set_id,
		     struct error *error)
{
	*set = (struct process_set){ .events = events,
				     .set_id = set_id,
				     .endings = epoll_create1(EPOLL_CLOEXEC) };
	return set->endings < 0 ? error_from_errno(error, "make an epoll set") : 0;
}

void process_set_release(struct process_set *set)
{
	while (set->count)
		process_set_remove(set, set->members);
	if (set->endings >= 0)
		close(set->endings);
	free(set->members);
}

struct member *process_set_find(const struct process_set *set, pid_t pid)
{
	for (size_t index = 0; index < set->count; index++)
		if (set->members[index].id.pid == pid)
			return &set->members[index];
	return NULL;
}

struct member *process_set_add(struct process_set *set, pid_t pid, struct error *error)
{
	struct process_id id;

	if (array_reserve(set->members, set->capacity, set->count + 1, error) ||
	    (set->count && process_check_spare_descriptors(pid, error)) ||
	    process_id_open(&id, pid, error))
		return NULL;
	if (epoll_ctl(set->endings, EPOLL_CTL_ADD, id.pidfd,
		      &(struct epoll_event){ .events = EPOLLIN, .data.u32 = (uint32_t)pid }) != 0) {
		error_format_errno(error, "watch process %d", pid);
		process_id_close(&id);
		return NULL;
	}
	process_events_follow(set->events, pid, set->set_id);
	set->members[set->count] = (struct member){ .id = id };
	return &set->members[set->count++];
}

struct member *process_set_next_ended(const struct process_set *set)
{
	struct epoll_event ending;

	return epoll_wait(set->endings, &ending, 1, 0) > 0
		       ? process_set_find(set, (pid_t)ending.data.u32)
		       : NULL;
}

static void forget(struct process_set *set, struct member *member)
{
	epoll_ctl(set->endings, EPOLL_CTL_DEL, member->id.pidfd, NULL);
	process_id_close(&member->id);
	*member = set->members[--set->count];
}

struct process_record process_set_remove(struct process_set *set, struct member *member)
{
	struct process_record record = process_events_unfollow(set->events, member->id.pid);

	if (!set->events->type->records_endings)
		record.status = process_exit_status(&member->id);
	forget(set, member);
	return record;
}

void process_set_note_added(struct process_set *set, struct member *member, bool with_children,
			    uint32_t cover)
{
	if (with_children || member->is_covered)
		process_events_cover(set->events, member->id.pid, with_children ? cover : 0, true);
	member->is_covered = with_children;
}

/* If the process ended while its record was still kept, BPF has not removed that. */
void process_set_let_go(struct process_set *set, struct member *member)
{
	pid_t pid = member->id.pid;

	process_events_cover(set->events, pid, process_events_record_of(set->events, pid).cover,
			     false);
	if (process_pidfd_has_ended(member->id.pidfd))
		process_events_unfollow(set->events, pid);
	forget(set, member);
}

void member_try_soon(struct member *member, bool is_late)
{
	member->is_attached = false;
	member->is_late = is_late;
	member->next_try_nanos = member->try_gap_nanos = 0;
}

void member_try_later(struct member *member, int64_t now_nanos)
{
	member->try_gap_nanos = 2 * member->try_gap_nanos + TRY_GAP_NANOS_MIN;
	if (member->try_gap_nanos > TRY_GAP_NANOS_MAX)
		member->try_gap_nanos = TRY_GAP_NANOS_MAX;
	member->next_try_nanos = now_nanos + member->try_gap_nanos;
	member->is_late = true;
}
