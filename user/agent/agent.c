/* SPDX-License-Identifier: MIT */
#include "agent/agent.h"

#include "agent/channel/net_process.h"
#include "agent/system/directory.h"
#include "agent/targets/finder.h"
#include "base/log.h"
#include "base/now.h"
#include "collect/kernel/machine.h"
#include "os/process.h"

#include <malloc.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#define TICK_NANOS NANOS_PER_SECOND
#define SCAN_NANOS (30 * NANOS_PER_SECOND)
#define TIDY_NANOS (3600 * NANOS_PER_SECOND)
/* News is taken in batches, by when a new program has most likely started its runtime. */
#define NEWS_NANOS (5 * NANOS_PER_MILLI)
#define ATTACHING_NANOS (50 * NANOS_PER_MILLI)
#define LEAVING_CHECK_MICROS 5000
#define NEVER INT64_MAX

enum {
	POLL_INTERRUPTION,
	POLL_NEWS,
	POLL_UPLINK,
	POLL_DUMPER,
	POLL_SERVICES /* two for each */
};

struct agent {
	struct commons commons;
	json_t *settings;
	struct service_list services;
	struct pollfd *descriptors;
	size_t descriptor_capacity;
	int64_t next_window, next_tick, next_scan, next_news, next_tidy;
	int64_t reloads, refused_reloads;
	bool has_good_settings;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `place` */
#define for_each_service(place, list)                \
	for (struct service **place = (list)->items; \
	     place && place < (list)->items + (list)->count; place++)
/* NOLINTEND(bugprone-macro-parentheses) */

static void take_news(const struct process_event *event, void *context)
{
	struct agent *agent = context;

	finder_take_news(&agent->services, &agent->commons, event);
}

static bool list_has(const struct service_list *list, const struct service *service)
{
	for_each_service(place, list)
		if (*place == service)
			return true;
	return false;
}

static void free_all_but(struct service_list *list, const struct service_list *kept)
{
	for_each_service(place, list)
		if (!list_has(kept, *place))
			service_free(*place);
	free(list->items);
}

/* Those that go on are in both lists. */
static int list_services(struct agent *agent, struct config *config, struct service_list *list,
			 struct error *error)
{
	json_t *targets = setting(config->settings, "targets"), *target;
	size_t index;

	list->items = calloc(json_array_size(targets), sizeof(struct service *));
	if (!list->items)
		return error_no_memory(error);
	if (array_reserve(agent->descriptors, agent->descriptor_capacity,
			  POLL_SERVICES + 2 * json_array_size(targets), error))
		return -1;
	json_array_foreach(targets, index, target) {
		struct service *service = NULL;

		for_each_service(old, &agent->services)
			service = service_is_for(*old, target) ? *old : service;
		if (!service)
			service = service_new(&agent->commons, target,
					      setting(config->settings, "dumps"), error);
		if (!service)
			return config_blame(config, error, "targets.%zu", index);
		list->items[list->count++] = service;
		if (!agent->settings && service_keep_schedule(service, error))
			return -1;
	}
	return 0;
}

static int check_dump_directory(struct config *config, struct error *error)
{
	const char *path = setting_text(setting(config->settings, "dumps"), "directory");
	int directory = path ? directory_open(path, 0755, error) : -1;

	if (directory >= 0)
		close(directory);
	if (directory >= 0 && access(path, W_OK) != 0)
		directory = error_from_errno(error, "write in %s", path);
	return path && directory < 0 ? config_blame(config, error, "dumps.directory") : 0;
}

static void plan_window(struct agent *agent, int64_t now)
{
	int64_t period = setting_whole(agent->settings, "window");

	/* After a stall the window is longer, and says so; none is made up. */
	agent->next_window = now + period - (now - agent->commons.start_nanos) % period;
}

static void scan(struct agent *agent, bool is_first)
{
	for_each_service(place, &agent->services)
		selector_set(&(*place)->selector, (*place)->settings);
	finder_scan(&agent->services, agent->commons.process_events, is_first);
	agent->next_scan = clock_nanos(CLOCK_MONOTONIC) + SCAN_NANOS;
}

static int configure(struct agent *agent, struct config *config, struct error *error)
{
	bool keeps_rhythm =
		agent->settings && setting_is_same(agent->settings, config->settings, "window");
	struct service_list list = { 0 };

	if (list_services(agent, config, &list, error) || check_dump_directory(config, error) ||
	    uplink_configure(&agent->commons.uplink, config, error)) {
		free_all_but(&list, &agent->services);
		return -1;
	}
	free_all_but(&agent->services, &list);
	agent->services = list;
	json_decref(agent->settings);
	agent->settings = json_incref(config->settings);
	for (size_t index = 0; index < list.count; index++) {
		struct service *service = list.items[index];

		service_configure(service,
				  json_array_get(setting(agent->settings, "targets"), index),
				  setting(agent->settings, "dumps"));
		/* A target that has gone may have had the same process. */
		for (size_t member = 0; member < service->processes.count; member++)
			process_events_follow(agent->commons.process_events,
					      service->processes.members[member].id.pid,
					      service->processes.mark);
	}
	/* Twice, as a child's PID may be below its parent's. */
	scan(agent, true);
	scan(agent, true);
	if (!keeps_rhythm)
		plan_window(agent, clock_nanos(CLOCK_MONOTONIC));
	agent->next_tidy = agent->next_tick = 0;
	agent->has_good_settings = true;
	return 0;
}

/* Each process takes about ten descriptors. Threads would each keep a heap of their own. */
static void set_up_process(void)
{
	process_allow_many_descriptors();
	mallopt(M_ARENA_MAX, 1);
}

struct agent *agent_new(struct config *config, struct error *error)
{
	struct agent *agent = calloc(1, sizeof(*agent));
	struct commons *commons = agent ? &agent->commons : NULL;

	if (!agent) {
		(void)error_no_memory(error);
		return NULL;
	}
	set_up_process();
	agent->next_news = NEVER;
	uplink_init(&commons->uplink);
	if (dumper_init(&commons->dumper, error) == 0 && machine_is_ready(error) == 0)
		commons->cgroups = cgroups_new("/proc", error);
	if (commons->cgroups)
		commons->process_events = process_events_new(take_news, agent, error);
	commons->start_nanos = clock_nanos(CLOCK_MONOTONIC);
	if (!commons->process_events || configure(agent, config, error)) {
		agent_free(agent);
		return NULL;
	}
	for_each_service(place, &agent->services)
		if (!(*place)->processes.count)
			log_line("%s: waiting for a process", (*place)->name);
	return agent;
}

void agent_free(struct agent *agent)
{
	if (!agent)
		return;
	free_all_but(&agent->services, &(struct service_list){ 0 });
	dumper_release(&agent->commons.dumper, &agent->commons.uplink);
	uplink_release(&agent->commons.uplink);
	while (!attachments_have_left(&agent->commons.leaving))
		usleep(LEAVING_CHECK_MICROS);
	process_events_free(agent->commons.process_events);
	cgroups_free(agent->commons.cgroups);
	json_decref(agent->settings);
	free(agent->descriptors);
	free(agent);
}

void agent_reload(struct agent *agent, const char *path, const struct flag_list *flags)
{
	struct config config;
	struct error error;

	tzset();
	if (config_load(&config, path, flags, agent->settings, &error) ||
	    helper_run("check", &config, 0, &error) || configure(agent, &config, &error)) {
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
	const struct dumper *dumper = &agent->commons.dumper;
	struct uplink *uplink = &agent->commons.uplink;
	struct process_usage usage = { 0 };
	struct rusage children = { 0 };
	const struct {
		const char *key;
		int64_t number;
	} numbers[] = {
		{ "lostWindows", uplink->lost_windows },
		{ "lostReports", uplink->lost_reports },
		{ "restarts", uplink->restarts },
		{ "writtenDumps", dumper->written },
		{ "failedDumps", dumper->failed },
		{ "skippedDumps", dumper->skipped },
		{ "failedCommands", dumper->failed_commands },
		{ "reloads", agent->reloads },
		{ "refusedReloads", agent->refused_reloads },
		{ "goodSettings", agent->has_good_settings },
	};
	json_t *status;
	struct blob *body;

	process_usage_of(getpid(), &usage);
	getrusage(RUSAGE_CHILDREN, &children);
	timeradd(&children.ru_utime, &children.ru_stime, &children.ru_utime);
	status = json_pack("{s[]sfsfsI}", "targets", "cpuSeconds",
			   (double)usage.cpu_nanos / NANOS_PER_SECOND, "childCpuSeconds",
			   (double)children.ru_utime.tv_sec +
				   (double)children.ru_utime.tv_usec / 1e6,
			   "residentBytes", (json_int_t)usage.resident_bytes);
	for (size_t index = 0; index < ARRAY_LENGTH(numbers); index++)
		json_object_set_new(status, numbers[index].key,
				    json_integer(numbers[index].number));
	for_each_service(place, &agent->services)
		json_array_append_new(setting(status, "targets"), service_status(*place));
	body = json_to_blob(status);
	uplink_send(uplink, MESSAGE_STATUS, "", body);
	blob_drop(body);
	json_decref(status);
}

static int64_t earlier(int64_t first, int64_t second)
{
	return first < second ? first : second;
}

static void wait_for_work(struct agent *agent, int interruption)
{
	int64_t due = earlier(earlier(agent->next_window, agent->next_tick),
			      earlier(agent->next_news, uplink_due(&agent->commons.uplink))),
		nanos;
	struct pollfd *descriptors = agent->descriptors, *pair = descriptors + POLL_SERVICES;

	descriptors[POLL_INTERRUPTION] = (struct pollfd){ .fd = interruption, .events = POLLIN };
	descriptors[POLL_NEWS] = (struct pollfd){
		.fd = agent->next_news == NEVER
			      ? process_events_descriptor(agent->commons.process_events)
			      : -1,
		.events = POLLIN
	};
	descriptors[POLL_UPLINK] = uplink_pollfd(&agent->commons.uplink);
	descriptors[POLL_DUMPER] =
		(struct pollfd){ .fd = agent->commons.dumper.news, .events = POLLIN };
	for_each_service(place, &agent->services) {
		const struct attachment *attachment = (*place)->attachment;

		*pair++ =
			(struct pollfd){ .fd = attachment ? session_descriptor(attachment->session)
							  : -1,
					 .events = POLLIN };
		*pair++ = (struct pollfd){ .fd = (*place)->processes.endings, .events = POLLIN };
		due = earlier(due, service_due(*place));
	}
	nanos = due - clock_nanos(CLOCK_MONOTONIC);
	nanos = nanos > 0 ? nanos : 0;
	ppoll(descriptors, (nfds_t)(pair - descriptors),
	      &(struct timespec){ nanos / NANOS_PER_SECOND, nanos % NANOS_PER_SECOND }, NULL);
}

static void cut_all(void *context)
{
	for_each_service(place, &((struct agent *)context)->services)
		service_cut(*place);
}

static void find_processes(struct agent *agent, int64_t now)
{
	if (agent->descriptors[POLL_NEWS].revents)
		agent->next_news = now + NEWS_NANOS;
	if (now >= agent->next_news) {
		for_each_service(place, &agent->services)
			selector_set(&(*place)->selector, (*place)->settings);
		process_events_visit(agent->commons.process_events);
		agent->next_news = NEVER;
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
		for_each_service(place, &agent->services)
			service_end_window(*place);
	}
	uplink_tend(&agent->commons.uplink, cut_all, agent);
	find_processes(agent, now);
	for (size_t index = 0; index < agent->services.count; index++) {
		struct service *service = agent->services.items[index];

		service->needs_check |=
			is_tick || agent->descriptors[POLL_SERVICES + 2 * index].revents;
		service_tend(service, earlier(agent->next_window, now + ATTACHING_NANOS));
	}
	if (agent->descriptors[POLL_DUMPER].revents)
		dumper_tend(&agent->commons.dumper, &agent->commons.uplink);
	if (now >= agent->next_tidy) {
		dumper_tidy(&agent->commons.dumper, setting(agent->settings, "dumps"));
		agent->next_tidy = now + TIDY_NANOS;
	}
	if (is_tick)
		agent->next_tick =
			now + TICK_NANOS - (now - agent->commons.start_nanos) % TICK_NANOS;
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
