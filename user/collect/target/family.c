/* SPDX-License-Identifier: MIT */
#include "collect/target/family.h"

#include "base/array.h"
#include "base/now.h"
#include "collect/target/process_set.h"
#include "os/descendants.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* The family's set id and its cover. */
#define MARK 1
/* Until its tries are this far apart, a process may be about to start its runtime. */
#define STARTING_GAP_NANOS (300 * NANOS_PER_MILLI)
/* One call attaches for only this long, so that windows and the duration end on time. */
#define ATTACHING_NANOS (50 * NANOS_PER_MILLI)

struct family {
	struct session *session;
	struct process_events *events;
	struct process_set processes;
	bool forks_only, has_warned;
	pid_t root; /* the caller attaches to this process itself; 0 once it has ended */
	/* A fork that was under way at the first search can be found only by a second. */
	int searches_due;
	uint64_t missed;
	/* The descendants that no search could add. One may have ended before the second. */
	struct pid_list left_out;
	struct error why_left_out;
};

static bool is_starting(const struct member *member)
{
	return member->try_gap_nanos < STARTING_GAP_NANOS;
}

/* When descriptors run out, every further process fails alike. */
static void warn_once(struct family *family, const struct error *failure)
{
	if (!family->has_warned)
		warnings_add(session_warnings(family->session), failure);
	family->has_warned = true;
}

static void take_exec(struct family *family, struct member *member,
		      const struct process_event *event)
{
	pid_t pid = (pid_t)event->pid;
	struct error ignored; /* it is counted as missed */

	if (family->forks_only) {
		/* A child that has gone already was only on its way to this exec. */
		family->missed -= !member && family->missed;
		if (member)
			process_set_remove(&family->processes, member);
		process_events_unfollow(family->events, pid);
		return;
	}
	if (!member && event->record.cover) {
		member = process_events_record_of(family->events, pid).set_id
				 ? process_set_add(&family->processes, pid, &ignored)
				 : NULL;
		family->missed += !member;
	}
	if (!member || pid == family->root)
		return;
	process_set_note_added(&family->processes, member, false, MARK);
	member_try_soon(member, true);
	member->is_just_forked = member->was_attached = member->is_explained = false;
}

static void take_event(const struct process_event *event, void *context)
{
	struct family *family = context;
	pid_t pid = (pid_t)event->pid;
	struct member *member;
	struct error ignored; /* it is counted as missed */

	if (!event->record.set_id)
		return;
	member = process_set_find(&family->processes, pid);
	if (event->kind == PROCESS_EVENT_EXEC)
		take_exec(family, member, event);
	if (member || event->kind != PROCESS_EVENT_FORK)
		return;
	/* A record ends with its process, so another process that has reused the PID has none. */
	member = process_events_record_of(family->events, pid).set_id
			 ? process_set_add(&family->processes, pid, &ignored)
			 : NULL;
	if (member)
		member->is_just_forked = true;
	else
		family->missed++;
}

/* Returns false if the member has been let go, which moves the others. */
static bool look_at(struct family *family, struct member *member, enum arrival arrival)
{
	struct error failure;
	enum added added = session_add(family->session, &member->id, arrival, &failure);

	member->was_attached |= added > NOT_ADDED;
	member->is_explained |=
		added == NOT_ADDED && !(member->is_just_forked && is_starting(member));
	process_set_note_added(&family->processes, member, added == ADDED_WITH_CHILDREN, MARK);
	if (member->is_covered) {
		process_set_let_go(&family->processes, member);
		return false;
	}
	if (added <= NOT_ADDED)
		member_try_later(member, clock_nanos(CLOCK_MONOTONIC));
	/* A process cannot be opened during an exec or an exit, so only a late failure says why. */
	if (added == ADD_FAILED && !is_starting(member) &&
	    !process_pidfd_has_ended(member->id.pidfd))
		warn_once(family, &failure);
	return true;
}

static bool is_running(pid_t pid)
{
	struct process_id id;
	struct error ignored;
	bool is_alive = process_id_pin(&id, pid, &ignored) == 0
				? !process_pidfd_has_ended(id.pidfd)
				: kill(pid, 0) == 0 || errno != ESRCH;

	process_id_close(&id);
	return is_alive;
}

static void note_left_out(struct family *family, pid_t pid, bool is_left_out)
{
	struct pid_list *list = &family->left_out;
	struct error ignored; /* it is counted at once */

	for (size_t index = 0; index < list->count; index++)
		if (list->items[index] == pid)
			list->items[index] = list->items[--list->count];
	if (is_left_out && array_reserve(list->items, list->capacity, list->count + 1, &ignored))
		family->missed++;
	else if (is_left_out)
		list->items[list->count++] = pid;
}

static void add_descendant(struct family *family, pid_t pid, enum arrival arrival)
{
	/* A covered child has no record before a scan of /proc sees it, nor while it exits. */
	bool may_be_covered = arrival == ARRIVAL_EXEC &&
			      process_events_record_of(family->events, family->root).cover;
	struct member *member;
	struct error failure;

	/* If the target is the loader's shell, its descendants include the loader and its helpers.
	 */
	if (pid == getpid() || process_parent_of(pid) == getpid() ||
	    process_events_record_of(family->events, pid).set_id)
		return;
	member = process_set_add(&family->processes, pid, &failure);
	if (member) {
		note_left_out(family, pid, false);
		member->is_explained = may_be_covered;
		look_at(family, member, arrival);
	} else if (!may_be_covered && is_running(pid)) {
		family->why_left_out = failure;
		note_left_out(family, pid, true);
	}
}

static int search(struct family *family, enum arrival arrival, struct error *error)
{
	struct pid_list found = { 0 };
	int result = descendants_list(family->root, &found, error);

	family->searches_due--;
	for (size_t index = 0; result == 0 && index < found.count; index++)
		add_descendant(family, found.items[index], arrival);
	free(found.items);
	return result;
}

struct family *family_new(struct session *session, bool forks_only, struct error *error)
{
	struct family *family = calloc(1, sizeof(*family));

	if (!family) {
		(void)error_no_memory(error);
		return NULL;
	}
	*family = (struct family){ .session = session,
				   .processes.endings = -1,
				   .forks_only = forks_only };
	family->events = process_events_new(session_uses_bpf(session), take_event, family, error);
	if (family->events &&
	    process_set_init(&family->processes, family->events, MARK, error) == 0)
		return family;
	family_free(family);
	return NULL;
}

void family_free(struct family *family)
{
	if (!family)
		return;
	process_set_release(&family->processes);
	process_events_free(family->events);
	free(family->left_out.items);
	free(family);
}

int family_follow(struct family *family, pid_t pid, enum added added, struct error *error)
{
	struct member *member;
	struct error failure;

	/* The event for the exec that began this program must not come later. */
	family->events->type->visit(family->events);
	member = process_set_find(&family->processes, pid);
	if (!member)
		member = process_set_add(&family->processes, pid, &failure);
	if (!member) {
		if (is_running(pid))
			warn_once(family, &failure);
		return 0;
	}
	member->was_attached = true;
	process_set_note_added(&family->processes, member, added == ADDED_WITH_CHILDREN, MARK);
	if (family->forks_only || family->root)
		return 0;
	family->root = pid;
	family->searches_due = 2;
	return search(family, ARRIVAL_FOUND, error);
}

static bool is_missed(const struct member *member)
{
	return !member->was_attached && !member->is_explained;
}

static void drop_the_dead(struct family *family)
{
	for (struct member *member; (member = process_set_next_ended(&family->processes));) {
		if (member->id.pid == family->root)
			family->root = 0;
		family->missed += is_missed(member);
		process_set_remove(&family->processes, member);
	}
}

/* Returns 1 if a process that the session counts by itself may be alive, 0 if none is, or -1. */
static int has_covered(struct family *family, struct error *error)
{
	struct process_records list;

	if (family->events->type->list(family->events, &list, error))
		return -1;
	for (size_t index = 0; index < list.count; index++) {
		if (!list.records[index].cover)
			continue;
		/*
		 * A process that was let go in the middle of its exit has left its record behind.
		 * One that has only just ended may have forked since the listing, so the next call
		 * decides.
		 */
		if (!is_running(list.pids[index]))
			process_events_unfollow(family->events, list.pids[index]);
		return 1;
	}
	return 0;
}

static int report_missed(struct family *family, struct error *error)
{
	if (family->left_out.count && !(family->searches_due && family->root)) {
		warn_once(family, &family->why_left_out);
		family->missed += family->left_out.count;
		family->left_out.count = 0;
	}
	for (family->missed += family->events->type->take_lost(family->events, MARK);
	     family->missed; family->missed--)
		if (session_lose(family->session, LOSS_MISSED_PROCESSES, error))
			return -1;
	return 0;
}

int family_tend(struct family *family, bool root_has_ended, struct error *error)
{
	int64_t now = clock_nanos(CLOCK_MONOTONIC);
	int goes_on;

	/* This comes first, so that a covered process that calls exec meanwhile is seen either way.
	 */
	goes_on = !root_has_ended ? 0 : has_covered(family, error);
	family->events->type->visit(family->events);
	drop_the_dead(family);
	if (goes_on < 0 ||
	    (family->searches_due && family->root && search(family, ARRIVAL_EXEC, error)))
		return -1;
	for (size_t index = family->processes.count; index-- > 0;) {
		struct member *member = &family->processes.members[index];

		if (member->id.pid == family->root)
			continue;
		if (!session_has(family->session, member->id.pid) &&
		    now >= member->next_try_nanos &&
		    clock_nanos(CLOCK_MONOTONIC) - now < ATTACHING_NANOS &&
		    !look_at(family, member, ARRIVAL_EXEC))
			goes_on = 1;
		else
			goes_on |=
				is_starting(member) || session_has(family->session, member->id.pid);
	}
	return report_missed(family, error) ? -1 : goes_on;
}

int family_finish(struct family *family, struct error *error)
{
	family->events->type->visit(family->events);
	family->searches_due = 0;
	for (size_t index = 0; index < family->processes.count; index++)
		family->missed += is_missed(&family->processes.members[index]);
	return report_missed(family, error);
}
