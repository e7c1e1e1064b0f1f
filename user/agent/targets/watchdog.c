/* SPDX-License-Identifier: MIT */
#include "agent/targets/watchdog.h"

#include "agent/dumps/suspect.h"
#include "agent/settings/packing.h"
#include "agent/targets/lives.h"
#include "base/array.h"
#include "base/log.h"
#include "base/now.h"
#include "os/process.h"
#include "profile/lookup.h"
#include "profile/select.h"

#include <limits.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define RECENT_BYTES_MAX (16UL << 20)
#define LIMITS_NANOS (10 * NANOS_PER_SECOND)

int watchdog_configure(struct watchdog *watchdog, struct settings *settings,
		       const struct target_settings *target, struct error *error)
{
	struct rule *rules = calloc(settings->triggers.count + 1, sizeof(*rules));
	size_t count = 0;

	if (!rules)
		return error_no_memory(error);
	for (size_t index = 0; index < settings->triggers.count; index++) {
		const struct trigger_settings *trigger = &settings->triggers.items[index];

		if (!trigger_is_for(trigger, target))
			continue;
		for (size_t old = 0; old < watchdog->rule_count; old++)
			if (settings_same_section(&schema_trigger, watchdog->rules[old].trigger,
						  trigger))
				rules[count] = watchdog->rules[old];
		rules[count++].trigger = trigger;
	}
	free(watchdog->rules);
	settings_hold(settings);
	settings_drop(watchdog->settings);
	watchdog->rules = rules;
	watchdog->rule_count = count;
	watchdog->settings = settings;
	watchdog->target = target;
	watchdog->dumps = settings->dumps;
	if (!count)
		dumper_resume(watchdog->dumper, target->name);
	return 0;
}

static void forget_windows(struct watchdog *watchdog, int64_t before_nanos)
{
	size_t gone = 0;

	while (gone < watchdog->window_count &&
	       (watchdog->windows[gone].end_nanos < before_nanos ||
		(watchdog->window_bytes > RECENT_BYTES_MAX && gone + 1 < watchdog->window_count))) {
		watchdog->window_bytes -= watchdog->windows[gone].packed->size;
		blob_drop(watchdog->windows[gone++].packed);
	}
	watchdog->window_count -= gone;
	if (gone)
		memmove(watchdog->windows, watchdog->windows + gone,
			watchdog->window_count * sizeof(*watchdog->windows));
}

void watchdog_release(struct watchdog *watchdog)
{
	if (watchdog->target)
		dumper_resume(watchdog->dumper, watchdog->target->name);
	forget_windows(watchdog, INT64_MAX);
	free(watchdog->windows);
	free(watchdog->rules);
	json_decref(watchdog->alarms);
	settings_drop(watchdog->settings);
}

/* Takes over the cause, which may be NULL. */
static void raise_alarm(struct watchdog *watchdog, json_t *cause, pid_t pid)
{
	char host[HOST_NAME_MAX + 1] = "";
	json_t *reason;

	if (!cause)
		return;
	gethostname(host, sizeof(host) - 1);
	reason = json_pack("{sissso*sIsi}", "version", 1, "target", watchdog->target->name, "host",
			   json_string(host), "unixNanos", (json_int_t)clock_nanos(CLOCK_REALTIME),
			   "pid", pid);
	log_line("%s: %s", watchdog->target->name, reason_text(cause, "text"));
	json_object_update_new(reason, cause);
	if (!watchdog->alarms)
		watchdog->alarms = json_array();
	json_array_append_new(watchdog->alarms, reason);
}

int64_t watchdog_due(const struct watchdog *watchdog)
{
	return watchdog->rule_count ? watchdog->last_check_nanos + watchdog->dumps->interval_nanos
				    : INT64_MAX;
}

/* Returns false the first time, because use of the CPUs is the difference of two readings. */
static bool measure(const struct watchdog *watchdog, struct member *member, int64_t now)
{
	bool was_seen = member->measured_nanos != 0;
	struct process_usage usage;

	if (!process_usage_of(member->id.pid, &usage))
		return false;
	if (now >= member->limits_due_nanos) {
		cgroups_limits(watchdog->cgroups, member->id.pid, member->limits);
		member->limits_due_nanos = now + LIMITS_NANOS;
	}
	member->usage[RESOURCE_CPU] = was_seen ? (double)(usage.cpu_nanos - member->cpu_nanos) /
							 (double)(now - member->measured_nanos)
					       : 0;
	member->usage[RESOURCE_MEMORY] = (double)usage.resident_bytes;
	member->usage[RESOURCE_THREADS] = (double)usage.threads;
	member->cpu_nanos = usage.cpu_nanos;
	member->measured_nanos = now;
	return was_seen;
}

/*
 * Processes that share a limit form a group. Returns the reading of the group that is nearest to
 * its limit, and sets `greediest` to the process in it that uses most.
 */
static struct reading fullest(const struct process_set *processes, enum resource resource,
			      pid_t *greediest)
{
	const struct member *members = processes->members, *end = members + processes->count;
	struct reading worst = { 0 };

	for (const struct member *first = members; first < end; first++) {
		struct reading reading = { .limit = first->limits[resource].amount };
		const struct member *most = first, *member = members;

		for (; member < end; member++) {
			if (member->limits[resource].owner != first->limits[resource].owner ||
			    !member->measured_nanos)
				continue;
			if (member < first)
				break;
			reading.value += member->usage[resource];
			most = member->usage[resource] > most->usage[resource] ? member : most;
		}
		if (member == end && reading.limit > 0 &&
		    reading.value * worst.limit >= worst.value * reading.limit) {
			worst = reading;
			*greediest = most->id.pid;
		}
	}
	return worst;
}

void watchdog_check(struct watchdog *watchdog, struct process_set *processes)
{
	int64_t now = clock_nanos(CLOCK_MONOTONIC);
	bool is_known = false;
	struct reading reading;
	pid_t pid = 0;

	watchdog->last_check_nanos = now;
	for (size_t index = 0; index < processes->count; index++)
		is_known |= measure(watchdog, &processes->members[index], now);
	reading = fullest(processes, RESOURCE_CPU, &pid);
	watchdog->is_over_ceiling =
		watchdog->dumps->cpu_ceiling_percent != SETTING_UNSET &&
		100 * reading.value > watchdog->dumps->cpu_ceiling_percent * reading.limit;
	if (!watchdog->is_over_ceiling)
		dumper_resume(watchdog->dumper, watchdog->target->name);
	for (size_t index = 0; is_known && index < watchdog->rule_count; index++) {
		struct rule *rule = &watchdog->rules[index];

		if (rule->trigger->watched >= WATCHED_P99)
			continue;
		reading = fullest(processes, (enum resource)rule->trigger->watched, &pid);
		raise_alarm(watchdog, rule_check(rule, reading, now), pid);
	}
}

/* The p99 is of all the paths that match, together. */
static void look_at_span(struct watchdog *watchdog, struct rule *rule, const struct profile *window)
{
	const struct call *longest = NULL;
	struct path all = { 0 };
	struct error ignored;
	uint32_t worst = 0;
	json_t *cause = NULL;
	double value;

	for (uint32_t index = 1; index < window->path_count; index++) {
		const struct path *path = &window->paths[index];
		const struct call_ranking *calls = !path->notes ? NULL
						   : rule->trigger->watched == WATCHED_AGE
							   ? &path->notes->open
							   : &path->notes->slowest;

		if (path->hidden || !selection_matches(window, index, rule->trigger->span))
			continue;
		path_add_values(&all, path, &ignored);
		worst = worst ? worst : index;
		if (calls && calls->count &&
		    (!longest || calls->calls[0].duration_nanos > longest->duration_nanos)) {
			longest = &calls->calls[0];
			worst = index;
		}
	}
	value = rule->trigger->watched == WATCHED_P99 ? (double)path_percentile(&all, PERCENTILE_99)
		: longest			      ? (double)longest->duration_nanos
						      : 0;
	if (rule->trigger->watched == WATCHED_AGE || all.histogram.count)
		cause = rule_check(rule, (struct reading){ .value = value },
				   clock_nanos(CLOCK_MONOTONIC));
	if (cause)
		json_object_set_new(
			cause, "suspect",
			json_pack("{soso*}", "path", suspect_path(window, worst), "text",
				  json_sprintf("%s has the %s call",
					       lookup_title(window, worst).text,
					       rule->trigger->watched == WATCHED_AGE ? "oldest open"
										     : "longest")));
	raise_alarm(watchdog, cause, longest ? (pid_t)longest->pid : 0);
	path_release_values(&all);
}

void watchdog_take_window(struct watchdog *watchdog, const struct profile *window,
			  struct blob *packed)
{
	int64_t now = clock_nanos(CLOCK_MONOTONIC);
	struct error ignored;

	if (watchdog->dumps && packed &&
	    array_reserve(watchdog->windows, watchdog->window_capacity, watchdog->window_count + 1,
			  &ignored) == 0) {
		watchdog->windows[watchdog->window_count++] =
			(struct recent_window){ blob_hold(packed), now };
		watchdog->window_bytes += packed->size;
	}
	forget_windows(watchdog, watchdog->dumps ? now - watchdog->dumps->before_nanos : now);
	for (size_t index = 0; index < watchdog->rule_count; index++)
		if (watchdog->rules[index].trigger->watched >= WATCHED_P99)
			look_at_span(watchdog, &watchdog->rules[index], window);
}

void watchdog_take_death(struct watchdog *watchdog, const struct member *member,
			 const struct process_record *record, bool is_last)
{
	int number = lives_crash_signal(record);
	const char *watch = record->is_oom ? "oom" : "crash";
	int64_t now = clock_nanos(CLOCK_MONOTONIC);
	bool wants_dump = watchdog->dumps && watchdog->dumps->crashes;
	json_t *cause;

	for (size_t index = 0; is_last && index < watchdog->rule_count; index++)
		rule_forget(&watchdog->rules[index]);
	if (!member->was_attached || !number)
		return;
	cause = json_pack("{sssssiss}", "rule", watch, "watch", watch, "signal", number, "text",
			  lives_describe_end(member->id.pid, record).text);
	if (record->fault_tid && number != SIGKILL)
		json_object_set_new(cause, "tid", json_integer(record->fault_tid));
	if (wants_dump && now >= watchdog->quiet_until_nanos) {
		watchdog->quiet_until_nanos = now + watchdog->dumps->crash_cool_down_nanos;
		raise_alarm(watchdog, cause, member->id.pid);
		return;
	}
	watchdog->dumper->skipped += wants_dump;
	log_line("%s: %s; it gets no dump", watchdog->target->name, reason_text(cause, "text"));
	json_decref(cause);
}

void watchdog_dump(struct watchdog *watchdog)
{
	size_t index;
	json_t *reason;

	if (watchdog->alarms)
		forget_windows(watchdog,
			       clock_nanos(CLOCK_MONOTONIC) - watchdog->dumps->before_nanos);
	json_array_foreach(watchdog->alarms, index, reason) {
		bool is_death = json_object_get(reason, "signal");
		struct dump dump = { .settings = settings_hold(watchdog->settings),
				     .reason = json_incref(reason),
				     .windows = calloc(watchdog->window_count + 1,
						       sizeof(struct blob *)),
				     .wants_burst = !is_death && reason_number(reason, "pid") &&
						    watchdog->dumps->burst_nanos };

		for (; dump.windows && dump.window_count < watchdog->window_count;
		     dump.window_count++)
			dump.windows[dump.window_count] =
				blob_hold(watchdog->windows[dump.window_count].packed);
		dumper_add(watchdog->dumper, dump, watchdog->is_over_ceiling && !is_death);
	}
	json_decref(watchdog->alarms);
	watchdog->alarms = NULL;
}
