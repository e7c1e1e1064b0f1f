/* SPDX-License-Identifier: MIT */
#include "agent/config/check_targets.h"

#include "agent/config/probe_settings.h"
#include "agent/config/trigger_parse.h"
#include "agent/settings/schema.h"
#include "os/process_threads.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define NAME_BYTES 64
#define REFUSE(...) origins_refuse(origins, error, __VA_ARGS__)

/* Returns the first target or trigger that has the name, or NULL. */
typedef const void *name_finder(const struct settings *settings, const char *name);

static const void *find_target(const struct settings *settings, const char *name)
{
	return settings_find_target(settings, name);
}

static const void *find_trigger(const struct settings *settings, const char *name)
{
	for (size_t index = 0; index < settings->triggers.count; index++)
		if (settings_same_text(settings->triggers.items[index].name, name))
			return &settings->triggers.items[index];
	return NULL;
}

/* Makes a name that is not yet taken out of the last part of a path. Returns NULL on failure. */
static const char *make_name(struct settings *settings, name_finder *find, const char *text,
			     struct error *error)
{
	char stem[NAME_BYTES - 12], name[NAME_BYTES];
	size_t length = 0;

	for (; *text; text++) {
		if (*text == '/' && text[1])
			length = 0;
		else if (length + 1 < sizeof(stem) &&
			 (isalnum((unsigned char)*text) || strchr("_.-", *text)))
			stem[length++] = *text;
	}
	stem[length] = '\0';
	snprintf(name, sizeof(name), "%s", length ? stem : "target");
	for (int number = 2; find(settings, name); number++)
		snprintf(name, sizeof(name), "%s-%d", length ? stem : "target", number);
	return settings_adopt(settings, strdup(name), error);
}

/* A target that is a PID is named after its process, which may have ended before a reload. */
static const char *name_target(struct settings *settings, const struct target_settings *target,
			       const struct settings *previous, struct error *error)
{
	const char *text = target->process ? target->process
			   : target->exe   ? target->exe
					   : target->cgroup;
	char command[PROCESS_THREAD_NAME_BYTES] = "";

	for (size_t index = 0; !text && previous && index < previous->targets.count; index++)
		if (previous->targets.items[index].pid == target->pid)
			text = previous->targets.items[index].name;
	if (!text)
		process_thread_name(target->pid, command);
	return make_name(settings, find_target, text ? text : command, error);
}

static int check_schedule(const struct schedule_settings *schedule, const char *outer,
			  struct origins *origins, struct error *error)
{
	if (schedule && schedule->start_second != SETTING_UNSET &&
	    schedule->start_second == schedule->end_second)
		return REFUSE("it ends when it starts; leave both out to profile all day", "%s",
			      dotted_key_in(outer, "schedule.end").text);
	return 0;
}

static int check_probes(const struct collect_settings *collect, size_t index,
			struct origins *origins, struct error *error)
{
	struct dotted_key key = { "" },
			  own = dotted_key_in(dotted_key_at("targets", index).text, "collect");
	struct probe_choice choice = { 0 };
	int result = probe_settings_choose(collect, &choice, &key, error);
	bool is_own = json_object_get(origins->by_key, dotted_key_in(own.text, key.text).text);

	probe_choice_release(&choice);
	return result ? origins_blame(origins, error, "%s.%s", is_own ? own.text : "collect",
				      key.text)
		      : 0;
}

static int check_target(struct settings *settings, size_t index, const struct settings *previous,
			struct origins *origins, struct error *error)
{
	struct target_settings *target = &settings->targets.items[index];
	bool is_described = target->exe || target->process || target->cgroup;

	if (is_described == (target->pid != 0))
		return REFUSE("a target is a pid alone, or any of exe, process and cgroup; choose",
			      "targets.%zu", index);
	if (target->name && find_target(settings, target->name) != target)
		return REFUSE("two targets have this name; change one", "targets.%zu.name", index);
	if (check_schedule(target->schedule, dotted_key_at("targets", index).text, origins, error))
		return -1;
	if (!target->schedule)
		target->schedule = settings->schedule;
	if (!target->name)
		target->name = name_target(settings, target, previous, error);
	if (!target->collect) {
		target->collect = schema_new_section(settings, &schema_collect, error);
		if (target->collect && settings->collect)
			*target->collect = *settings->collect;
	}
	return target->name && target->collect
		       ? check_probes(target->collect, index, origins, error)
		       : -1;
}

static int check_trigger(struct settings *settings, size_t index, struct origins *origins,
			 struct error *error)
{
	struct trigger_settings *trigger = &settings->triggers.items[index];
	const char *key;

	if (trigger_parse(trigger, &key, error))
		return origins_blame(origins, error, "triggers.%zu.%s", index, key);
	if (trigger->name && find_trigger(settings, trigger->name) != trigger)
		return REFUSE("two triggers have this name; change one", "triggers.%zu.name",
			      index);
	if (trigger->target && !find_target(settings, trigger->target))
		return REFUSE("no target has that name; give one a `name`", "triggers.%zu.target",
			      index);
	if (!trigger->name)
		trigger->name = make_name(settings, find_trigger, trigger->watch, error);
	return trigger->name ? 0 : -1;
}

/* Sampled timing must leave out the spans that the target's triggers watch. */
static int list_watched_spans(struct settings *settings, struct target_settings *target,
			      struct error *error)
{
	struct text_list *watched = &target->collect->watched;

	watched->items = settings_allocate(settings, settings->triggers.count,
					   sizeof(*watched->items), error);
	if (!watched->items)
		return -1;
	for (size_t index = 0; target->collect->sampled && index < settings->triggers.count;
	     index++) {
		const struct trigger_settings *trigger = &settings->triggers.items[index];

		if (trigger->span && trigger_is_for(trigger, target))
			watched->items[watched->count++] = trigger->span;
	}
	return 0;
}

int check_targets(struct settings *settings, const struct settings *previous,
		  struct origins *origins, struct error *error)
{
	if (!settings->targets.count)
		return REFUSE(
			"the agent has no target; name one with -p, --exe, --process or --cgroup, or under `targets`",
			"targets");
	if (check_schedule(settings->schedule, "", origins, error))
		return -1;
	for (size_t index = 0; index < settings->targets.count; index++)
		if (check_target(settings, index, previous, origins, error))
			return -1;
	for (size_t index = 0; index < settings->triggers.count; index++)
		if (check_trigger(settings, index, origins, error))
			return -1;
	for (size_t index = 0; index < settings->targets.count; index++)
		if (list_watched_spans(settings, &settings->targets.items[index], error))
			return -1;
	return 0;
}
