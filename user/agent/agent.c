/* SPDX-License-Identifier: MIT */
#include "agent/agent.h"

#include "agent/channel/net_process.h"
#include "agent/targets/finder.h"
#include "base/log.h"
#include "base/now.h"
#include "collect/session/rights.h"
#include "os/process.h"
#include "os/safe_path.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#define TICK_NANOS NANOS_PER_SECOND
#define SCAN_NANOS (30 * NANOS_PER_SECOND)
#define TIDY_NANOS (3600 * NANOS_PER_SECOND)
/* Process events wait this long, so that a new program has usually started its runtime. */
#define EVENTS_NANOS (5 * NANOS_PER_MILLI)
#define ATTACHING_NANOS (50 * NANOS_PER_MILLI)
#define LEAVING_CHECK_MICROS 5000
#define NEVER INT64_MAX

enum {
	POLL_INTERRUPTION,
	POLL_EVENTS,
	POLL_NET_LINK,
	POLL_DUMPER,
	POLL_SERVICES /* each service has two entries */
};

struct agent {
	struct agent_shared shared;
	struct settings *settings;
	struct service_list services;
	struct pollfd *descriptors;
	size_t descriptor_capacity;
	int64_t next_window, next_tick, next_scan, next_events, next_tidy;
	int64_t reloads, refused_reloads;
	bool has_good_settings;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `each` */
#define for_each_service(each, list)                                                              \
	for (struct service **each = (list)->items; each && each < (list)->items + (list)->count; \
	     each++)
/* NOLINTEND(bugprone-macro-parentheses) */

static void take_event(const struct process_event *event, void *context)
{
	struct agent *agent = context;

	finder_take_event(&agent->services, &agent->shared, event);
}

static bool list_has(const struct service_list *list, const struct service *service)
{
	for_each_service(each, list)
		if (*each == service)
			return true;
	return false;
}

static void free_all_but(struct service_list *list, const struct service_list *kept)
{
	for_each_service(each, list)
		if (!list_has(kept, *each))
			service_free(*each);
	free(list->items);
}

/* Lists a service for each target. A service whose target has not changed is reused. */
static int list_services(struct agent *agent, struct config *config, struct service_list *list,
			 struct error *error)
{
	const struct target_list *targets = &config->settings->targets;

	list->items = calloc(targets->count, sizeof(struct service *));
	if (!list->items)
		return error_no_memory(error);
	if (array_reserve(agent->descriptors, agent->descriptor_capacity,
			  POLL_SERVICES + 2 * targets->count, error))
		return -1;
	for (size_t index = 0; index < targets->count; index++) {
		const struct target_settings *target = &targets->items[index];
		struct service *service = NULL;

		for_each_service(old, &agent->services)
			service = service_is_for(*old, target) ? *old : service;
		if (!service)
			service = service_new(&agent->shared, config->settings, target, error);
		if (!service)
			return origins_blame(&config->origins, error, "targets.%zu", index);
		list->items[list->count++] = service;
		if (!agent->settings && service_keep_schedule(service, error))
			return -1;
	}
	return 0;
}

static int check_dump_directory(struct config *config, struct error *error)
{
	const struct dump_settings *dumps = config->settings->dumps;
	int directory, result;

	if (!dumps)
		return 0;
	result = directory = safe_path_make_directory(dumps->directory, 0755, 0, error);
	if (directory >= 0) {
		if (faccessat(directory, ".", W_OK, 0) != 0)
			result = error_from_errno(error, "write in %s", dumps->directory);
		close(directory);
	}
	return result < 0 ? origins_blame(&config->origins, error, "dumps.directory") : 0;
}

static void plan_window(struct agent *agent, int64_t now)
{
	int64_t period = agent->settings->window_nanos;

	/* After a stall the next window is longer. No empty window is invented for the gap. */
	agent->next_window = now + period - (now - agent->shared.start_nanos) % period;
}

static void scan(struct agent *agent, bool is_first)
{
	for_each_service(each, &agent->services)
		selector_set(&(*each)->selector, (*each)->target);
	finder_scan(&agent->services, agent->shared.process_events, is_first);
	agent->next_scan = clock_nanos(CLOCK_MONOTONIC) + SCAN_NANOS;
}

static int configure(struct agent *agent, struct config *config, struct error *error)
{
	bool keeps_window =
		agent->settings && agent->settings->window_nanos == config->settings->window_nanos;
	struct service_list list = { 0 };

	if (list_services(agent, config, &list, error) || check_dump_directory(config, error) ||
	    net_link_configure(&agent->shared.net_link, config, error)) {
		free_all_but(&list, &agent->services);
		return -1;
	}
	free_all_but(&agent->services, &list);
	agent->services = list;
	settings_drop(agent->settings);
	agent->settings = settings_hold(config->settings);
	for (size_t index = 0; index < list.count; index++) {
		struct service *service = list.items[index];

		service_configure(service, agent->settings, &agent->settings->targets.items[index]);
		/*
		 * A removed target may have had the same process, and has just stopped following
		 * it.
		 */
		for (size_t member = 0; member < service->processes.count; member++)
			process_events_follow(agent->shared.process_events,
					      service->processes.members[member].id.pid,
					      service->processes.set_id);
	}
	/* The second scan finds the children whose PIDs are lower than their parents'. */
	scan(agent, true);
	scan(agent, true);
	if (!keeps_window)
		plan_window(agent, clock_nanos(CLOCK_MONOTONIC));
	agent->next_tidy = agent->next_tick = 0;
	agent->has_good_settings = true;
	return 0;
}

/* Each profiled program takes about ten descriptors, and each thread would get its own heap. */
static void set_up_process(void)
{
	process_allow_many_descriptors();
	mallopt(M_ARENA_MAX, 1);
}

static int choose_bpf(struct agent_shared *shared, const struct settings *settings,
		      struct error *error)
{
	struct session_options options = { .no_bpf = settings->no_bpf };
	struct error notice = { "" };
	int result = rights_fit_options(&options, &notice, error);

	shared->no_bpf = options.no_bpf;
	if (notice.message[0])
		log_line("%s", notice.message);
	return result;
}

struct agent *agent_new(struct config *config, struct error *error)
{
	struct agent *agent = calloc(1, sizeof(*agent));
	struct agent_shared *shared = agent ? &agent->shared : NULL;

	if (!agent) {
		(void)error_no_memory(error);
		return NULL;
	}
	set_up_process();
	agent->next_events = NEVER;
	net_link_init(&shared->net_link);
	if (dumper_init(&shared->dumper, error) == 0 &&
	    choose_bpf(shared, config->settings, error) == 0)
		shared->cgroups = cgroups_new("/proc", error);
	if (shared->cgroups)
		shared->process_events =
			process_events_new(!shared->no_bpf, take_event, agent, error);
	shared->start_nanos = clock_nanos(CLOCK_MONOTONIC);
	if (!shared->process_events || configure(agent, config, error)) {
		agent_free(agent);
		return NULL;
	}
	for_each_service(each, &agent->services)
		if (!(*each)->processes.count)
			log_line("%s: waiting for a process", (*each)->name);
	return agent;
}

void agent_free(struct agent *agent)
{
	if (!agent)
		return;
	free_all_but(&agent->services, &(struct service_list){ 0 });
	dumper_release(&agent->shared.dumper, &agent->shared.net_link);
	net_link_release(&agent->shared.net_link);
	while (!attachments_have_left(&agent->shared.leaving))
		usleep(LEAVING_CHECK_MICROS);
	process_events_free(agent->shared.process_events);
	cgroups_free(agent->shared.cgroups);
	settings_drop(agent->settings);
	free(agent->descriptors);
	free(agent);
}

void agent_reload(struct agent *agent, const char *path, const struct flag_list *flags)
{
	struct config config;
	struct error error;

	tzset();
	if (config_load(&config, path, flags, agent->settings, &error) ||
	    net_process_run("check", &config, 0, &error) || configure(agent, &config, &error)) {
		agent->refused_reloads++;
		agent->has_good_settings = false;
		agent->next_tick = 0;
		log_line("the old settings stay: %s", error.message);
	} else {
		agent->reloads++;
		log_line("reloaded");
	}
	config_release(&config);
}

static void send_status(struct agent *agent)
{
	const struct dumper *dumper = &agent->shared.dumper;
	struct net_link *net_link = &agent->shared.net_link;
	struct agent_status status = {
		.lost_windows = net_link->lost_windows,
		.lost_reports = net_link->lost_reports,
		.net_restarts = net_link->restarts,
		.written_dumps = dumper->written,
		.failed_dumps = dumper->failed,
		.skipped_dumps = dumper->skipped,
		.failed_commands = dumper->failed_commands,
		.reloads = agent->reloads,
		.refused_reloads = agent->refused_reloads,
		.last_reload_failed = !agent->has_good_settings,
		.target_count = agent->services.count,
	};
	struct blob_builder builder = { 0 };
	struct process_usage usage = { 0 };
	struct rusage children = { 0 };
	struct error ignored;
	struct blob *body;

	process_usage_of(getpid(), &usage);
	getrusage(RUSAGE_CHILDREN, &children);
	timeradd(&children.ru_utime, &children.ru_stime, &children.ru_utime);
	status.cpu_seconds = (double)usage.cpu_nanos / NANOS_PER_SECOND;
	status.child_cpu_seconds =
		(double)children.ru_utime.tv_sec + (double)children.ru_utime.tv_usec / 1e6;
	status.resident_bytes = (int64_t)usage.resident_bytes;
	blob_add(&builder, &status, sizeof(status));
	for_each_service(each, &agent->services) {
		struct target_status target = service_status(*each);

		blob_add(&builder, &target, sizeof(target));
	}
	body = blob_finish(&builder, 0, &ignored);
	net_link_send(net_link, MESSAGE_STATUS, "", body);
	blob_drop(body);
}

static int64_t earlier(int64_t first, int64_t second)
{
	return first < second ? first : second;
}

static void wait_for_work(struct agent *agent, int interruption)
{
	int64_t due = earlier(earlier(agent->next_window, agent->next_tick),
			      earlier(agent->next_events, net_link_due(&agent->shared.net_link))),
		nanos;
	struct pollfd *descriptors = agent->descriptors, *pair = descriptors + POLL_SERVICES;

	descriptors[POLL_INTERRUPTION] = (struct pollfd){ .fd = interruption, .events = POLLIN };
	descriptors[POLL_EVENTS] = (struct pollfd){
		.fd = agent->next_events == NEVER ? agent->shared.process_events->descriptor : -1,
		.events = POLLIN
	};
	descriptors[POLL_NET_LINK] = net_link_pollfd(&agent->shared.net_link);
	descriptors[POLL_DUMPER] =
		(struct pollfd){ .fd = agent->shared.dumper.progress, .events = POLLIN };
	for_each_service(each, &agent->services) {
		const struct attachment *attachment = (*each)->attachment;

		*pair++ =
			(struct pollfd){ .fd = attachment ? session_descriptor(attachment->session)
							  : -1,
					 .events = POLLIN };
		*pair++ = (struct pollfd){ .fd = (*each)->processes.endings, .events = POLLIN };
		due = earlier(due, service_due(*each));
	}
	nanos = due - clock_nanos(CLOCK_MONOTONIC);
	nanos = nanos > 0 ? nanos : 0;
	ppoll(descriptors, (nfds_t)(pair - descriptors),
	      &(struct timespec){ nanos / NANOS_PER_SECOND, nanos % NANOS_PER_SECOND }, NULL);
}

static void cut_all(void *context)
{
	for_each_service(each, &((struct agent *)context)->services)
		service_cut(*each);
}

static void find_processes(struct agent *agent, int64_t now)
{
	if (agent->descriptors[POLL_EVENTS].revents)
		agent->next_events = now + EVENTS_NANOS;
	if (now >= agent->next_events) {
		for_each_service(each, &agent->services)
			selector_set(&(*each)->selector, (*each)->target);
		agent->shared.process_events->type->visit(agent->shared.process_events);
		agent->next_events = NEVER;
	}
	if (now >= agent->next_scan)
		scan(agent, false);
}

static void work(struct agent *agent)
{
	int64_t now = clock_nanos(CLOCK_MONOTONIC);
	bool is_tick = now >= agent->next_tick, ends_window = now >= agent->next_window;

	if (ends_window) {
		plan_window(agent, now);
		for_each_service(each, &agent->services)
			service_end_window(*each);
	}
	net_link_tend(&agent->shared.net_link, cut_all, agent);
	find_processes(agent, now);
	for (size_t index = 0; index < agent->services.count; index++) {
		struct service *service = agent->services.items[index];

		if (is_tick)
			service_list_children(service);
		service->needs_check |=
			is_tick || agent->descriptors[POLL_SERVICES + 2 * index].revents;
		service_tend(service, earlier(agent->next_window, now + ATTACHING_NANOS));
	}
	if (agent->descriptors[POLL_DUMPER].revents)
		dumper_tend(&agent->shared.dumper, &agent->shared.net_link);
	if (now >= agent->next_tidy) {
		dumper_tidy(&agent->shared.dumper, agent->settings);
		agent->next_tidy = now + TIDY_NANOS;
	}
	if (is_tick)
		agent->next_tick =
			now + TICK_NANOS - (now - agent->shared.start_nanos) % TICK_NANOS;
	if (is_tick || ends_window)
		send_status(agent);
}

void agent_run(struct agent *agent, int interruption)
{
	do {
		wait_for_work(agent, interruption);
		work(agent);
	} while (!agent->descriptors[POLL_INTERRUPTION].revents);
}
