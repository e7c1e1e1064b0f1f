/* SPDX-License-Identifier: MIT */
#include "collect/target/family.h"

#include "base/now.h"
#include "collect/target/process_set.h"
#include "os/descendants.h"

#include <stdlib.h>
#include <unistd.h>

#define MARK 1
/* Until its tries are this far apart, a process may be about to start its runtime. */
#define STARTING_GAP_NANOS (300 * NANOS_PER_MILLI)

struct family {
	struct session *session;
	struct process_events *events;
	struct process_set processes;
	pid_t root; /* the caller attaches to this process itself */
	uint64_t missed;
};

static bool is_starting(const struct member *member)
{
	return member->try_gap_nanos < STARTING_GAP_NANOS;
}

static void take_event(const struct process_event *event, void *context)
{
	struct family *family = context;
	pid_t pid = (pid_t)event->pid;
	struct member *member = process_set_find(&family->processes, pid);
	struct error ignored;

	if (member && event->kind == PROCESS_EVENT_EXEC) {
		member_try_soon(member, true);
		member->is_just_forked = false;
	}
	if (member || event->kind != PROCESS_EVENT_FORK)
		return;
	/* A set id ends with its process, so another process that has reused the PID has none. */
	member = process_events_set_id_of(family->events, pid)
			 ? process_set_add(&family->processes, pid, &ignored)
			 : NULL;
	if (member)
		member->is_just_forked = true;
	else
		family->missed++;
}

static void look_at(struct family *family, struct member *member, enum arrival arrival)
{
	struct error ignored;
	int added = session_add(family->session, &member->id, arrival, &ignored);

	member->was_attached |= added > 0;
	if (added <= 0)
		member_try_later(member, clock_nanos(CLOCK_MONOTONIC));
	member->is_explained |= added == 0 && !(member->is_just_forked && is_starting(member));
}

static void add_descendants(struct family *family)
{
	pid_t found[DESCENDANTS_MAX];
	size_t count = descendants_list(family->root, found);
	struct error ignored;

	for (size_t index = 0; index < count; index++) {
		/*
		 * If the target is the loader's shell, its descendants include the loader and its
		 * helpers.
		 */
		struct member *member =
			found[index] == getpid() || process_parent_of(found[index]) == getpid()
				? NULL
				: process_set_add(&family->processes, found[index], &ignored);

		if (member)
			look_at(family, member, ARRIVAL_FOUND);
	}
}

struct family *family_new(struct session *session, pid_t root, struct error *error)
{
	struct family *family = calloc(1, sizeof(*family));
	struct error ignored;

	if (!family) {
		(void)error_no_memory(error);
		return NULL;
	}
	*family = (struct family){ .session = session, .processes.endings = -1, .root = root };
	family->events = process_events_new(take_event, family, error);
	if (!family->events || process_set_init(&family->processes, family->events, MARK, error)) {
		family_free(family);
		return NULL;
	}
	if (!process_set_add(&family->processes, root, &ignored))
		family->root = 0;
	else
		add_descendants(family);
	return family;
}

void family_free(struct family *family)
{
	if (!family)
		return;
	process_set_release(&family->processes);
	process_events_free(family->events);
	free(family);
}

static void drop_the_dead(struct family *family)
{
	for (struct member *member; (member = process_set_next_ended(&family->processes));) {
		if (member->id.pid == family->root)
			family->root = 0;
		else
			family->missed += !member->was_attached && !member->is_explained;
		process_set_remove(&family->processes, member);
	}
}

int family_tend(struct family *family, struct error *error)
{
	int64_t now = clock_nanos(CLOCK_MONOTONIC);
	bool goes_on = false;

	drop_the_dead(family);
	process_events_visit(family->events);
	family->missed += process_events_take_lost_forks(family->events);
	for (size_t index = 0; index < family->processes.count; index++) {
		struct member *member = &family->processes.members[index];

		if (member->id.pid == family->root)
			continue;
		if (!session_has(family->session, member->id.pid) && now >= member->next_try_nanos)
			look_at(family, member, ARRIVAL_EXEC);
		goes_on |= is_starting(member) || session_has(family->session, member->id.pid);
	}
	for (; family->missed; family->missed--)
		if (session_lose(family->session, LOSS_MISSED_PROCESSES, error))
			return -1;
	return goes_on;
}
