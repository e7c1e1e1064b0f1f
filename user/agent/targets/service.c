/* SPDX-License-Identifier: MIT */
#include "agent/targets/service.h"

#include "agent/settings/packing.h"
#include "base/log.h"
#include "base/now.h"
#include "format/saved/packed.h"

#include <spanbpf/key.h>

#include <unistd.h>

#define RESTART_NANOS (5 * NANOS_PER_SECOND)
#define LEAVING_CHECK_NANOS (20 * NANOS_PER_MILLI)
#define CARRYING_ROUNDS 3
/* A thread that was preempted in the middle of ending a call gets this long to finish it. */
#define HANDOVER_MICROS 30000

enum cut {
	CUT_SLICE,
	CUT_WINDOW,
	CUT_LAST
};

void service_note_failure(struct service *service, struct error *error)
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
		service_note_failure(service, &error);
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
		service_note_failure(service, &error);
	net_link_send(&service->shared->net_link, kind, service->name, packed);
	if (kind == MESSAGE_WINDOW) {
		watchdog_take_window(&service->watchdog, window, packed);
		service->windows++;
	}
	blob_drop(packed);
}

static bool has_calls(const struct profile *window)
{
	for (size_t path = 1; path < window->path_count; path++)
		if (window->paths[path].values[METRIC_COUNT] > 0)
			return true;
	return false;
}

/* The target's name stands for the command, so that windows merge as those of one program. */
static int take_slice(struct service *service, enum cut kind, struct error *error)
{
	struct profile *slice =
		session_end_window(service->attachment->session, kind == CUT_LAST, error);

	if (!slice)
		return -1;
	service->needs_renewal |= attachment_is_worn(service->attachment, slice);
	if (!service->had_programs && !slice->loss_count && !has_calls(slice))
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
	service_note_failure(service, error);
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
	lives_flush(&service->lives, &service->shared->net_link, service->name);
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

/* A series of 0 asks for a new one, which no other agent is likely to have. */
static struct attachment *new_attachment(struct service *service, uint64_t series,
					 struct error *error)
{
	struct agent_shared *shared = service->shared;
	struct attachment *attachment = attachment_new(
		service->settings, service->target->collect, shared->no_bpf,
		series ? series
		       : path_key((uint64_t)getpid(), (uint64_t)clock_nanos(CLOCK_REALTIME)),
		&shared->leaving, error);

	if (attachment)
		attachment->cover = ++shared->covers;
	return attachment;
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
	service->attachment = new_attachment(service, 0, error);
	if (service->attachment)
		service_list_children(service);
	service->next_start_nanos = service->attachment ? 0 : now + RESTART_NANOS;
	return service->attachment ? 0 : -1;
}

static bool is_counted(const struct service *service, const struct process_record *record)
{
	return service->attachment && record->cover == service->attachment->cover;
}

void service_list_children(struct service *service)
{
	struct process_records list;
	struct error error;

	if (service->shared->process_events->type->list(service->shared->process_events, &list,
							&error)) {
		service_note_failure(service, &error);
		return;
	}
	for (size_t index = 0; index < list.count; index++) {
		const struct process_record *record = &list.records[index];
		struct member *member =
			record->set_id == service->processes.set_id && record->cover &&
					!record->is_kept
				? process_set_add(&service->processes, list.pids[index], &error)
				: NULL;

		if (!member)
			continue;
		member->is_covered = member->is_worker = true;
		member->is_attached = member->was_attached = is_counted(service, record);
		member->is_late = service->attachment;
		service->had_programs |= member->is_attached;
		if (member->is_attached)
			log_line("%s: attached to process %d", service->name, member->id.pid);
	}
}

static void take_death(struct service *service, const struct member *member,
		       const struct process_record *record, bool is_last)
{
	lives_note_end(&service->lives, &service->shared->net_link, service->name, member, record,
		       is_last);
	watchdog_take_death(&service->watchdog, member, record, is_last);
}

void service_take_kill(struct service *service, const struct process_event *event)
{
	struct member child = { .id.pid = (pid_t)event->pid,
				.is_worker = true,
				.was_attached = is_counted(service, &event->record) };

	take_death(service, &child, &event->record, false);
}

/* Adds to the next session the members from that index on that the present one counts. */
static void carry_over(struct service *service, struct attachment *next, size_t first)
{
	for (size_t index = first; index < service->processes.count; index++) {
		struct member *member = &service->processes.members[index];
		struct error ignored; /* the usual tries follow, and report a failure */
		enum added added = member->is_attached ? session_add(next->session, &member->id,
								     ARRIVAL_FOUND, &ignored)
						       : NOT_ADDED;

		member->is_carried = added > NOT_ADDED;
		if (member->is_carried)
			process_set_note_added(&service->processes, member,
					       added == ADDED_WITH_CHILDREN, next->cover);
	}
}

/*
 * The new session attaches before the old one ends its last window. A new lease of the same series
 * takes over at one exact call. Without leases, the new session drops what both have seen.
 */
static void renew(struct service *service)
{
	bool is_exact = session_can_hand_over(service->attachment->session);
	struct error error;
	struct attachment *next =
		new_attachment(service, is_exact ? service->attachment->options.series : 0, &error);
	size_t carried = 0;

	if (!next) {
		service->needs_renewal = false;
		service_note_failure(service, &error);
		return;
	}
	/* Children that are forked meanwhile may have only the old lease. */
	for (int round = 0; round < CARRYING_ROUNDS; round++) {
		service_list_children(service);
		carry_over(service, next, carried);
		carried = service->processes.count;
	}
	if (is_exact)
		usleep(HANDOVER_MICROS);
	cut(service, CUT_WINDOW);
	if (is_exact)
		session_date_window_from_now(next->session);
	else
		session_end_window(next->session, false, &error);
	detach(service);
	service->attachment = next;
	service->next_start_nanos = 0;
	for (size_t index = 0; index < service->processes.count; index++) {
		struct member *member = &service->processes.members[index];

		member->is_attached = member->is_carried;
		member->is_late = !member->is_carried;
	}
	service->had_programs = count_attached(service) > 0;
	if (service->had_programs && !is_exact)
		session_lose(next->session, LOSS_LATE_ATTACH, &error);
}

static void try_to_attach(struct service *service, struct member *member)
{
	struct error error;
	enum added added = session_add(service->attachment->session, &member->id,
				       member->is_late ? ARRIVAL_EXEC : ARRIVAL_FOUND, &error);

	process_set_note_added(&service->processes, member, added == ADDED_WITH_CHILDREN,
			       service->attachment->cover);
	member->is_attached = added > NOT_ADDED;
	if (member->is_attached && !member->was_attached) {
		log_line("%s: attached to process %d", service->name, member->id.pid);
		lives_note_start(&service->lives, &service->shared->net_link, service->name,
				 member->id.pid, count_attached(service) == 1);
	}
	member->was_attached |= member->is_attached;
	service->had_programs |= member->is_attached;
	if (member->is_attached)
		return;
	member->had_no_spans = added == NOT_ADDED;
	member_try_later(member, clock_nanos(CLOCK_MONOTONIC));
	/*
	 * A process cannot be opened during an exec or an exit, so only a late failure is reported.
	 */
	if (member->try_gap_nanos < NANOS_PER_SECOND || member->is_explained)
		return;
	member->is_explained = true;
	if (added == ADD_FAILED) {
		service_note_failure(service, &error);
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
	for (uint64_t lost = service->shared->process_events->type->take_lost(
		     service->shared->process_events, service->processes.set_id);
	     lost; lost--)
		service_note_missed(service);
	if (service->attachment && session_check(service->attachment->session, &error))
		give_up(service, &error);
}

void service_note_missed(struct service *service)
{
	struct error error;

	if (service->attachment &&
	    session_lose(service->attachment->session, LOSS_MISSED_PROCESSES, &error))
		service_note_failure(service, &error);
}

static void take_deaths(struct service *service)
{
	struct member *member;

	while ((member = process_set_next_ended(&service->processes))) {
		struct member ended = *member;
		struct process_record record = process_set_remove(&service->processes, member);

		if (!service->processes.count)
			service_list_children(service);
		if (service->attachment && ended.is_late && !ended.was_attached &&
		    !ended.had_no_spans && !ended.is_explained)
			service_note_missed(service);
		take_death(service, &ended, &record, !service->processes.count);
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
		service_note_failure(service, &error);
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
