/* SPDX-License-Identifier: MIT */
/* What settings must hold between them, and what follows from them. config.h declares these. */
#include "agent/channel/net_process.h"
#include "agent/settings/config.h"
#include "agent/system/listener.h"
#include "agent/targets/trigger.h"
#include "base/array.h"
#include "os/process.h"
#include "os/process_threads.h"
#include "profile/labels.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define TAGS_MAX 16
#define NAME_BYTES 64

#define REFUSE(why, ...) (error_format(error, why), config_blame(config, error, __VA_ARGS__))

static bool is_made_of(const char *text, const char *signs)
{
	for (const char *next = text; *next; next++)
		if (!isalnum((unsigned char)*next) && !strchr(signs, *next))
			return false;
	return text[0] != '\0';
}

/* With no secret named, PREFIX_PASSWORD or PREFIX_TOKEN in the environment serves. */
static int check_credentials(struct config *config, json_t *section, const char *place,
			     const char *variables, struct error *error)
{
	const char *user = setting_text(section, "user"), *secret;
	char name[NAME_BYTES];

	snprintf(name, sizeof(name), "%s_%s", variables, user ? "PASSWORD" : "TOKEN");
	secret = setting(section, "password") || setting(section, "token") ? NULL : getenv(name);
	if (secret && secret[0] &&
	    (strpbrk(secret, "\r\n") ||
	     json_object_set_new(section, user ? "password" : "token", json_string(secret))))
		return error_set(error, "%s is not one line of UTF-8; set it to the secret alone",
				 name);
	if (user && !setting(section, "password")) {
		error_format(error, "a user needs a password; name a file that has it, or set %s",
			     name);
		return config_blame(config, error, "%s.user", place);
	}
	if (user && strchr(user, ':'))
		return REFUSE("a user's name has no colon; give the password in a file", "%s.user",
			      place);
	if (!user && setting(section, "password"))
		return REFUSE("a password needs a user; name one", "%s.password", place);
	if (user && setting(section, "token"))
		return REFUSE("there is a password too; keep one", "%s.token", place);
	if (!setting(section, "cert") != !setting(section, "key"))
		return REFUSE("a certificate and its key go together; name both files", "%s.%s",
			      place, setting(section, "key") ? "key" : "cert");
	return 0;
}

int config_check_client(struct config *config, json_t *client, const char *place,
			const char *variables, struct error *error)
{
	static const char *const maps[] = { "headers", "header_files" };
	const char *name;
	json_t *value;

	if (!client)
		return 0;
	if (!setting(client, "url"))
		return REFUSE("there is no server to send to; give its URL", "%s", place);
	for (size_t map = 0; map < ARRAY_LENGTH(maps); map++) {
		json_object_foreach(setting(client, maps[map]), name, value) {
			if (!is_made_of(name, "-_."))
				return REFUSE(
					"a header's name has only letters, digits and hyphens; correct it",
					"%s.%s", place, maps[map]);
			if (map == 0 && strcasecmp(name, "Authorization") == 0)
				return REFUSE(
					"Authorization is a secret; name a file that has the token or the password",
					"%s.headers.%s", place, name);
		}
	}
	return check_credentials(config, client, place, variables, error);
}

static bool has_alike_keys(const json_t *keys)
{
	json_t *names = json_object(), *key;
	char name[256];
	size_t index, count;

	json_array_foreach(keys, index, key) {
		label_portable_name(name, sizeof(name), "label_", json_string_value(key));
		json_object_set_new(names, name, json_true());
	}
	count = json_object_size(names);
	json_decref(names);
	return count != json_array_size(keys);
}

static int check_listen(struct config *config, json_t *listen, struct error *error)
{
	struct address address;

	if (!listen)
		return 0;
	if (check_credentials(config, listen, "listen", "SPANBPF_LISTEN", error))
		return -1;
	if (has_alike_keys(setting(listen, "labels")))
		return REFUSE("two of these would be one label in Prometheus; take one out",
			      "listen.labels");
	if (address_parse(&address, setting_text(listen, "address"), error))
		return config_blame(config, error, "listen.address");
	if (!address_is_loopback(&address) && !setting(listen, "password") &&
	    !setting(listen, "token") && !setting_is_on(listen, "no_auth"))
		return REFUSE(
			"anyone who can reach this address could read the profiles; give a password or a token, or opt out with --no-auth (no_auth: true)",
			"listen.address");
	return 0;
}

static int check_push(struct config *config, json_t *push, struct error *error)
{
	json_t *tags = setting(push, "tags"), *value;
	const char *name;

	if (json_object_size(tags) > TAGS_MAX)
		return REFUSE("Pyroscope would have no room for spans' labels; keep to 16 tags",
			      "push.tags");
	json_object_foreach(tags, name, value) {
		if (!is_made_of(name, "_") || !isalpha((unsigned char)name[0]) ||
		    strlen(name) >= NAME_BYTES)
			return REFUSE(
				"a tag's name is a letter, then letters, digits and underscores; rename it",
				"push.tags.%s", name);
		if (strcmp(name, "service_name") == 0 || strcmp(name, "target") == 0 ||
		    strcmp(name, "pyroscope_spy") == 0)
			return REFUSE(
				"the agent sets that tag; rename it, or give the application's name",
				"push.tags.%s", name);
	}
	return config_check_client(config, push, "push", "SPANBPF_PUSH", error);
}

static json_t *find_by(const json_t *list, size_t count, const char *key, const json_t *value)
{
	for (size_t index = 0; index < count && index < json_array_size(list); index++)
		if (json_equal(setting(json_array_get(list, index), key), value))
			return json_array_get(list, index);
	return NULL;
}

/* Makes a name that no other item has out of the end of a text. */
static void give_name(const json_t *list, json_t *item, const char *text)
{
	char stem[NAME_BYTES - 12] = "";
	size_t length = 0;
	json_t *name = NULL;

	for (; *text; text++) {
		if (*text == '/' && text[1])
			length = 0;
		else if (length + 1 < sizeof(stem) && is_made_of((char[]){ *text, '\0' }, "_.-"))
			stem[length++] = *text;
	}
	stem[length] = '\0';
	for (int number = 1; !name || find_by(list, SIZE_MAX, "name", name); number++) {
		json_decref(name);
		name = json_sprintf(number == 1 ? "%s" : "%s-%d", length ? stem : "target", number);
	}
	json_object_set_new(item, "name", name);
}

/* A PID's name is its process's, which may have ended by the time of a reload. */
static void name_target(const json_t *targets, json_t *target, const json_t *previous)
{
	const json_t *old =
		find_by(setting(previous, "targets"), SIZE_MAX, "pid", setting(target, "pid"));
	char command[PROCESS_THREAD_NAME_BYTES] = "";
	const char *text = old ? setting_text(old, "name") : command;

	if (setting(target, "pid"))
		process_thread_name((pid_t)setting_whole(target, "pid"), command);
	else
		text = setting_text(target, setting(target, "process") ? "process"
					    : setting(target, "exe")   ? "exe"
								       : "cgroup");
	give_name(targets, target, text);
}

static int check_schedule(struct config *config, const json_t *schedule, const char *place,
			  struct error *error)
{
	if (setting(schedule, "start") && setting(schedule, "end") &&
	    setting_whole(schedule, "start") == setting_whole(schedule, "end"))
		return REFUSE("it ends when it starts; leave both out to profile all day",
			      "%sschedule.end", place);
	return 0;
}

/* Afterwards each target has a name, and its own `collect`, `schedule` and `triggers`. */
static int check_target(struct config *config, size_t index, const json_t *previous,
			struct error *error)
{
	json_t *settings = config->settings, *targets = setting(settings, "targets");
	json_t *target = json_array_get(targets, index);
	bool is_described =
		setting(target, "exe") || setting(target, "process") || setting(target, "cgroup");
	char place[NAME_BYTES];

	if (is_described == (setting(target, "pid") != NULL))
		return REFUSE("a target is a pid alone, or any of exe, process and cgroup; choose",
			      "targets.%zu", index);
	if (find_by(targets, index, "name", setting(target, "name")))
		return REFUSE("two targets have this name; change one", "targets.%zu.name", index);
	snprintf(place, sizeof(place), "targets.%zu.", index);
	if (check_schedule(config, setting(target, "schedule"), place, error))
		return -1;
	if (!setting(target, "name"))
		name_target(targets, target, previous);
	if (!setting(target, "collect"))
		json_object_set_new(target, "collect", json_object());
	json_object_update_missing(setting(target, "collect"), setting(settings, "collect"));
	/* The spans of its triggers, which are timed on every call. */
	if (!json_is_false(setting(setting(target, "collect"), "timing")))
		json_object_set_new(setting(target, "collect"), "watched", json_array());
	if (!setting(target, "schedule"))
		json_object_set(target, "schedule", setting(settings, "schedule"));
	return json_object_set_new(target, "triggers", json_array()) ? error_no_memory(error) : 0;
}

static int check_trigger(struct config *config, size_t index, struct error *error)
{
	json_t *triggers = setting(config->settings, "triggers"),
	       *trigger = json_array_get(triggers, index);
	json_t *targets = setting(config->settings, "targets"),
	       *wanted = setting(trigger, "target"), *target;
	const char *key;
	struct rule rule;
	size_t place;

	if (rule_parse(&rule, trigger, &key, error))
		return config_blame(config, error, "triggers.%zu.%s", index, key);
	if (find_by(triggers, index, "name", setting(trigger, "name")))
		return REFUSE("two triggers have this name; change one", "triggers.%zu.name",
			      index);
	if (wanted && !find_by(targets, SIZE_MAX, "name", wanted))
		return REFUSE("no target has that name; give one a `name`", "triggers.%zu.target",
			      index);
	if (!setting(trigger, "name"))
		give_name(triggers, trigger, setting_text(trigger, "watch"));
	json_array_foreach(targets, place, target) {
		if (wanted && !json_equal(wanted, setting(target, "name")))
			continue;
		json_array_append(setting(target, "triggers"), trigger);
		json_array_append(setting(setting(target, "collect"), "watched"),
				  setting(trigger, "span"));
	}
	return 0;
}

static int check_dumps(struct config *config, json_t *dumps, struct error *error)
{
	const char *program = json_string_value(json_array_get(setting(dumps, "command"), 0));

	if (dumps && !setting(dumps, "directory"))
		json_object_set_new(dumps, "directory",
				    json_sprintf("%s/dumps", setting_text(config->settings,
									  "state_directory")));
	if (program && strpbrk(program, "/ ") && access(program, X_OK) != 0)
		return REFUSE(
			"that is no program that can be run; write a list, [PROGRAM, ARGUMENT...], as there is no shell",
			"dumps.command");
	return config_check_client(config, setting(dumps, "webhook"), "dumps.webhook",
				   "SPANBPF_WEBHOOK", error);
}

int config_check(struct config *config, const json_t *previous, struct error *error)
{
	json_t *settings = config->settings;
	struct account account;

	if (!json_array_size(setting(settings, "targets")))
		return REFUSE(
			"the agent has no target; name one with -p, --exe, --process or --cgroup, or under `targets`",
			"targets");
	if (check_schedule(config, setting(settings, "schedule"), "", error))
		return -1;
	for (size_t index = 0; index < json_array_size(setting(settings, "targets")); index++)
		if (check_target(config, index, previous, error))
			return -1;
	for (size_t index = 0; index < json_array_size(setting(settings, "triggers")); index++)
		if (check_trigger(config, index, error))
			return -1;
	if (json_array_size(setting(settings, "triggers")) && !setting(settings, "dumps"))
		json_object_set_new(settings, "dumps", config_defaults("dumps"));
	if (!setting(settings, "listen") && !setting(settings, "push") &&
	    !setting(settings, "dumps"))
		json_object_set_new(settings, "listen", config_defaults("listen"));
	if (account_find(&account, setting_text(settings, "run_as"), error))
		return config_blame(config, error, "run_as");
	if (check_listen(config, setting(settings, "listen"), error) ||
	    check_push(config, setting(settings, "push"), error))
		return -1;
	return check_dumps(config, setting(settings, "dumps"), error);
}
