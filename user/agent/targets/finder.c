/* SPDX-License-Identifier: MIT */
#include "agent/targets/finder.h"

#include "os/process.h"

#include <dirent.h>
#include <unistd.h>

/* Returns the service that has the process. `*member` is set to NULL if there is none. */
static struct service *owner_of(const struct service_list *services, pid_t pid,
				struct member **member)
{
	*member = NULL;
	for (size_t index = 0; index < services->count; index++) {
		*member = process_set_find(&services->items[index]->processes, pid);
		if (*member)
			return services->items[index];
	}
	return NULL;
}

static bool keeps_through_exec(uint32_t set_id)
{
	return set_id % 2;
}

/* The agent's own loaders are never targets, though they have arenas to calibrate with. */
static bool is_of_spanbpf(pid_t pid)
{
	return pid == getpid() || process_parent_of(pid) == getpid() ||
	       processes_share_exe(pid, getpid());
}

static void offer(const struct service_list *services, pid_t pid, uint32_t set_id, bool is_late)
{
	for (size_t index = 0; index < services->count; index++) {
		struct service *service = services->items[index];
		struct member *member;
		struct error failure;

		if (set_id != service->processes.set_id &&
		    !selector_matches(&service->selector, service->shared->cgroups, pid))
			continue;
		if (is_of_spanbpf(pid))
			return;
		if (process_check_spare_descriptors(pid, &failure)) {
			service_note_failure(service, &failure);
			service_note_missed(service);
			return;
		}
		/* The process may have ended by now, or be a kernel thread. */
		member = process_set_add(&service->processes, pid, &failure);
		if (member)
			member->is_late = is_late && service->attachment;
		return;
	}
}

static struct service *service_with(const struct service_list *services, uint32_t set_id)
{
	for (size_t index = 0; index < services->count; index++)
		if (services->items[index]->processes.set_id == set_id)
			return services->items[index];
	return NULL;
}

void finder_take_event(const struct service_list *services, struct agent_shared *shared,
		       const struct process_event *event)
{
	pid_t pid = (pid_t)event->pid;
	struct member *member;
	struct service *owner = owner_of(services, pid, &member);
	uint32_t set_id = process_events_record_of(shared->process_events, pid).set_id;
	struct service *follower = service_with(services, event->record.set_id);

	if (event->kind == PROCESS_EVENT_KILL) {
		if (follower && !owner)
			service_take_kill(follower, event);
		return;
	}
	/* The record of a process that has ended is gone. */
	if (follower && !owner && !set_id && follower->had_programs &&
	    (event->kind == PROCESS_EVENT_FORK ||
	     (event->kind == PROCESS_EVENT_EXEC && event->record.cover &&
	      keeps_through_exec(event->record.set_id))))
		service_note_missed(follower);
	/* A covered child that has only been renamed or moved is listed at the next tick. */
	if (event->kind == PROCESS_EVENT_OTHER && event->record.cover)
		return;
	if (event->kind == PROCESS_EVENT_EXEC && owner) {
		owner->needs_check |= member->is_attached;
		/*
		 * A process that has ended cannot be matched. It stays until its death has been
		 * handled.
		 */
		if (keeps_through_exec(owner->processes.set_id) ||
		    selector_matches(&owner->selector, shared->cgroups, pid) ||
		    (member->is_attached && process_pidfd_has_ended(member->id.pidfd))) {
			process_set_note_added(&owner->processes, member, false, 0);
			member_try_soon(member, owner->attachment);
			return;
		}
		process_set_remove(&owner->processes, member);
		owner = NULL;
	}
	if (event->kind == PROCESS_EVENT_EXEC && set_id && !keeps_through_exec(set_id)) {
		process_events_unfollow(shared->process_events, pid);
		set_id = 0;
	}
	if (!owner)
		offer(services, pid, set_id, true);
}

static uint32_t set_id_by_parent(const struct service_list *services, pid_t pid)
{
	pid_t parent = process_parent_of(pid);
	const struct service *owner = owner_of(services, parent, &(struct member *){ NULL });

	return owner && (keeps_through_exec(owner->processes.set_id) ||
			 processes_share_exe(pid, parent))
		       ? owner->processes.set_id
		       : 0;
}

void finder_scan(const struct service_list *services, const struct process_events *process_events,
		 bool is_first)
{
	DIR *list = opendir("/proc");
	const struct dirent *entry;

	while (list && (entry = readdir(list))) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		struct member *member;
		struct service *owner = owner_of(services, pid, &member);

		/* The event for an exec may have been lost. */
		if (member && member->is_attached &&
		    !session_has(owner->attachment->session, pid) &&
		    !process_events_record_of(process_events, pid).cover)
			member_try_soon(member, true);
		if (pid > 0 && !member && !process_events_record_of(process_events, pid).cover)
			offer(services, pid,
			      is_first ? set_id_by_parent(services, pid)
				       : process_events_record_of(process_events, pid).set_id,
			      !is_first);
	}
	if (list)
		closedir(list);
}
