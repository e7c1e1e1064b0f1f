/* SPDX-License-Identifier: MIT */
#include "agent/targets/service.h"

#include "agent/settings/packing.h"
#include "base/log.h"
#include "base/now.h"
#include "format/saved/packed.h"

#define RESTART_NANOS (5 * NANOS_PER_SECOND)
#define LEAVING_CHECK_NANOS (20 * NANOS_PER_MILLI)

enum cut {
	CUT_SLICE,
	CUT_WINDOW,
	CUT_LAST
};

static void fail(struct service *service, struct error *error)
{
	error_format_prefix(error, "%s", service->name);
	log_if_new(&service->last_failure, error);
	service->failures++;
}

struct service *service_new(struct agent_shared *shared, struct settings *settings,
			    const struct target_settings *target, struct error *error)
{
	struct service *service = calloc(1, sizeof(*service));
	pid_t pid = target->pid;

	if (!service) {
		(void)error_no_memory(error);
		return NULL;
	}
	service->shared = shared;
	service->watchdog =
		(struct watchdog){ .dumper = &shared->dumper, .cgroups = shared->cgroups };
	service_configure(service, settings, target);
	/* A process keeps an odd set id through exec, which suits a target that is a PID. */
	if (process_set_init(&service->processes, shared->process_events,
			     2 * ++shared->set_ids + (pid != 0), error) == 0 &&
	    (!pid || process_set_add(&service->processes, pid, error)))
		return service;
	service_free(service);
	return NULL;
}

bool service_is_for(const struct service *service, const struct target_settings *target)
{
	const struct target_settings *own = service->target;

	return own->pid == target->pid && settings_same_text(own->name, target->name) &&
	       settings_same_text(own->exe, target->exe) &&
	       settings_same_text(own->process, target->process) &&
	       settings_same_text(own->cgroup, target->cgroup);
}

void service_configure(struct service *service, struct settings *settings,
		       const struct target_settings *target)
{
	struct error error;

	service->needs_renewal |=
		service->attachment &&
		!settings_same_section(&schema_collect, service->target->collect, target->collect);
	settings_hold(settings);
	settings_drop(service->settings);
	service->settings = settings;
	service->target = target;
	service->name = target->name;
	selector_set(&service->selector, target);
	if (watchdog_configure(&service->watchdog, settings, target, &error))
		fail(service, &error);
}

static size_t count_attached(const struct service *service)
{
	size_t count = 0;

	for (size_t index = 0; index < service->processes.count; index++)
		count += service->processes.members[index].is_attached;
	return count;
}

static void send_packed(struct service *service, enum message_kind kind, struct profile *window)
{
	struct blob *packed;
	struct error error;

	window->window.index = service->windows;
	window->window.merged = 1;
	packed = packed_write(window, &error);
	if (!packed)
		fail(service, &error);
	net_link_send(&service->shared->net_link, kind, service->name, packed);
	if (kind == MESSAGE_WINDOW) {
		watchdog_take_window(&service->watchdog, window, packed);
		service->windows++;
	}
	blob_drop(packed);
}

/* The target's name stands for the command, so that windows merge as those of one program. */
static int take_slice(struct service *service, enum cut kind, struct error *error)
{
	struct profile *slice =
		session_end_window(service->attachment->session, kind == CUT_LAST, error);

	if (!slice)
		return -1;
	service->needs_renewal |= attachment_is_worn(service->attachment, slice);
	if (!service->had_programs && !slice->loss_count)
		return 0;
	slice->pid = service->target->pid;
	if (profile_set_command(slice, service->name, error))
		return -1;
	profile_hide_empty(slice);
	if (service->shared->net_link.pulls)
		send_packed(service, MESSAGE_SLICE, slice);
	if (kind != CUT_SLICE && !service->slices) {
		send_packed(service, MESSAGE_WINDOW, slice);
		return 0;
	}
	if (!service->slices)
		service->slices = merger_new(error);
	return service->slices ? merger_add(service->slices, slice, NULL, error) : -1;
}

static void show_warnings(struct service *service)
{
	struct warnings *warnings = session_warnings(service->attachment->session);

	while (warnings->shown < warnings->count)
		log_line("warning: %s: %s", service->name,
			 warnings->items[warnings->shown++].message);
}

static void close_window(struct service *service)
{
	if (service->slices)
		send_packed(service, MESSAGE_WINDOW, merger_sum(service->slices));
	merger_free(service->slices);
	service->slices = NULL;
	service->had_programs = count_attached(service) > 0;
}

static void detach(struct service *service)
{
	attachment_leave(service->attachment);
	service->attachment = NULL;
	service->needs_renewal = false;
	for (size_t index = 0; index < service->processes.count; index++)
		member_try_soon(&service->processes.members[index], false);
	close_window(service);
}

/* A session that has failed is not to be trusted further. */
static void give_up(struct service *service, struct error *error)
{
	fail(service, error);
	detach(service);
	service->next_start_nanos = clock_nanos(CLOCK_MONOTONIC) + RESTART_NANOS;
}

static void cut(struct service *service, enum cut kind)
{
	struct error error;

	if (!service->attachment)
		return;
	if (take_slice(service, kind, &error)) {
		give_up(service, &error);
		return;
	}
	show_warnings(service);
	if (kind != CUT_SLICE)
		close_window(service);
}

void service_cut(struct service *service)
{
	cut(service, CUT_SLICE);
}

void service_end_window(struct service *service)
{
	cut(service, CUT_WINDOW);
	watchdog_dump(&service->watchdog);
}

static void turn_off(struct service *service)
{
	cut(service, CUT_LAST);
	detach(service);
	watchdog_dump(&service->watchdog);
}

void service_free(struct service *service)
{
	if (!service)
		return;
	turn_off(service);
	watchdog_release(&service->watchdog);
	process_set_release(&service->processes);
	settings_drop(service->settings);
	free(service);
}

static bool is_due_on(const struct service *service, int64_t now)
{
	return schedule_is_on(service->target->schedule, time(NULL),
			      now - service->shared->start_nanos);
}

int service_keep_schedule(struct service *service, struct error *error)
{
	int64_t now = clock_nanos(CLOCK_MONOTONIC);
	bool is_on = is_due_on(service, now);

	if (!is_on && service->attachment)
		turn_off(service);
	if (!is_on || service->attachment || now < service->next_start_nanos)
		return 0;
	/*
	 * Without this wait, a short duty cycle could add uprobes faster than the kernel removes
	 * them.
	 */
	if (!attachments_have_left(&service->shared->leaving)) {
		service->next_start_nanos = now + LEAVING_CHECK_NANOS;
		return 0;
	}
	service->attachment = attachment_new(service->settings, service->target->collect,
					     &service->shared->leaving, error);
	service->next_start_nanos = service->attachment ? 0 : now + RESTART_NANOS;
	return service->attachment ? 0 : -1;
}

/* The new session attaches before the old one ends its last window, which keeps the gap short. */
static void renew(struct service *service)
{
	struct error error;
	struct attachment *next = attachment_new(service->settings, service->target->collect,
						 &service->shared->leaving, &error);
	struct member *members = service->processes.members;

	if (!next) {
		service->needs_renewal = false;
		fail(service, &error);
		return;
	}
	for (size_t index = 0; index < service->processes.count; index++)
		if (members[index].is_attached)
			session_add(next->session, &members[index].id, ARRIVAL_FOUND, &error);
	cut(service, CUT_WINDOW);
	session_end_window(next->session, false, &error);
	detach(service);
	service->attachment = next;
	service->next_start_nanos = 0;
	for (size_t index = 0; index < service->processes.count; index++)
		members[index].is_attached = session_has(next->session, members[index].id.pid);
	service->had_programs = count_attached(service) > 0;
	if (service->had_programs)
		session_lose(next->session, LOSS_LATE_ATTACH, &error);
}

static void try_to_attach(struct service *service, struct member *member)
{
	struct error error;
	int added = session_add(service->attachment->session, &member->id,
				member->is_late ? ARRIVAL_EXEC : ARRIVAL_FOUND, &error);

	member->is_attached = added > 0;
	if (member->is_attached && !member->was_attached)
		log_line("%s: attached to process %d", service->name, member->id.pid);
	member->was_attached |= member->is_attached;
	service->had_programs |= member->is_attached;
	if (member->is_attached)
		return;
	member_try_later(member, clock_nanos(CLOCK_MONOTONIC));
	/*
	 * A process cannot be opened during an exec or an exit, so only a late failure is reported.
	 */
	if (member->try_gap_nanos < NANOS_PER_SECOND || member->is_explained)
		return;
	member->is_explained = true;
	if (added < 0) {
		fail(service, &error);
		session_lose(service->attachment->session, LOSS_MISSED_PROCESSES, &error);
	} else if (!count_attached(service) && service->processes.count == 1) {
		log_line(
			"warning: %s: process %d has no spans so far; link it with libspanbpf, or sample it with --stacks",
			service->name, member->id.pid);
	}
}

static void check_session(struct service *service)
{
	struct error error;

	service->needs_check = false;
	if (service->attachment && session_check(service->attachment->session, &error))
		give_up(service, &error);
}

static void take_deaths(struct service *service)
{
	struct member *member;

	while ((member = process_set_next_ended(&service->processes))) {
		struct member ended = *member;
		struct process_record record = process_set_remove(&service->processes, member);

		watchdog_take_death(&service->watchdog, &ended, &record, !service->processes.count);
		if (!service->processes.count && service->target->pid)
			log_line(
				"%s: its last process has ended; to follow restarts, name it by --exe, --process or --cgroup",
				service->name);
	}
}

void service_tend(struct service *service, int64_t until_nanos)
{
	int64_t now = clock_nanos(CLOCK_MONOTONIC);
	struct error error;

	take_deaths(service);
	if (service->needs_check)
		check_session(service);
	if (now >= watchdog_due(&service->watchdog))
		watchdog_check(&service->watchdog, &service->processes);
	if (service->watchdog.alarms)
		service_end_window(service);
	if (service_keep_schedule(service, &error))
		fail(service, &error);
	if (service->needs_renewal && service->attachment &&
	    attachments_have_left(&service->shared->leaving))
		renew(service);
	for (size_t index = 0; service->attachment && index < service->processes.count; index++) {
		struct member *member = &service->processes.members[index];

		if (member->is_attached || now < member->next_try_nanos)
			continue;
		try_to_attach(service, member);
		if (clock_nanos(CLOCK_MONOTONIC) > until_nanos)
			break;
	}
}

int64_t service_due(const struct service *service)
{
	int64_t now = clock_nanos(CLOCK_MONOTONIC), start = service->shared->start_nanos;
	int64_t due = watchdog_due(&service->watchdog),
		edge = schedule_next_edge(service->target->schedule, now - start);

	if (edge < due - start)
		due = start + edge;
	if (is_due_on(service, now) != (service->attachment != NULL) &&
	    service->next_start_nanos < due)
		due = service->next_start_nanos;
	for (size_t index = 0; service->attachment && index < service->processes.count; index++)
		if (!service->processes.members[index].is_attached &&
		    service->processes.members[index].next_try_nanos < due)
			due = service->processes.members[index].next_try_nanos;
	return due;
}

struct target_status service_status(const struct service *service)
{
	struct target_status status = { .processes = (int64_t)service->processes.count,
					.attached_processes = (int64_t)count_attached(service),
					.is_on = service->attachment != NULL,
					.failures = service->failures };

	snprintf(status.name, sizeof(status.name), "%s", service->name);
	return status;
}
