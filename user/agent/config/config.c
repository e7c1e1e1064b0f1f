/* SPDX-License-Identifier: MIT */
#include "agent/config/config.h"

#include "agent/config/check_network.h"
#include "agent/config/check_targets.h"
#include "agent/config/fill.h"
#include "agent/system/account.h"
#include "parse/yaml_tree.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SYSTEM_STATE_DIRECTORY "/var/lib/spanbpf"

static int load(struct config *config, const struct section *schema, const struct flag_list *flags,
		struct error *error)
{
	struct origins *origins = &config->origins;
	json_t *tree;
	int result;

	config->settings = settings_new(error);
	if (!config->settings)
		return -1;
	origins->by_key = json_object();
	tree = origins->path ? yaml_tree_from_file(origins, error) : json_object();
	if (!tree)
		return -1;
	if (json_is_null(tree))
		tree = json_object();
	if (!json_is_object(tree))
		result = error_set(
			error,
			"%s: line 1: it holds no settings; write KEY: VALUE, as in docs/agent.md",
			origins->path);
	else if (flags_apply(flags, schema, tree, origins, error))
		result = -1;
	else
		result = fill_settings(config->settings, schema, tree, origins, error);
	json_decref(tree);
	return result;
}

/* Triggers need dumps, and an agent that would otherwise do nothing with its windows listens. */
static int add_implied_sections(struct settings *settings, struct error *error)
{
	if (settings->triggers.count && !settings->dumps) {
		settings->dumps = schema_new_section(settings, &schema_dumps, error);
		return settings->dumps ? 0 : -1;
	}
	if (!settings->listen && !settings->push && !settings->dumps) {
		settings->listen = schema_new_section(settings, &schema_listen, error);
		return settings->listen ? 0 : -1;
	}
	return 0;
}

static int check_dumps(struct settings *settings, struct origins *origins, struct error *error)
{
	struct dump_settings *dumps = settings->dumps;
	const char *program = dumps->command.count ? dumps->command.items[0] : NULL;
	char *path;

	if (program && strpbrk(program, "/ ") && access(program, X_OK) != 0) {
		error_format(
			error,
			"that is no program that can be run; write a list, [PROGRAM, ARGUMENT...], as there is no shell");
		return origins_blame(origins, error, "dumps.command");
	}
	if (dumps->directory)
		return 0;
	if (asprintf(&path, "%s/dumps", settings->state_directory) < 0)
		return error_no_memory(error);
	dumps->directory = settings_adopt(settings, path, error);
	return dumps->directory ? 0 : -1;
}

/* A user's own state goes where the XDG base directory specification says. */
static int default_state_directory(struct settings *settings, struct error *error)
{
	const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
	bool has_state = state && state[0] == '/';
	char *path;

	if (settings->state_directory)
		return 0;
	settings->state_directory = SYSTEM_STATE_DIRECTORY;
	if (geteuid() == 0 || access(SYSTEM_STATE_DIRECTORY, W_OK) == 0 ||
	    !(has_state || (home && home[0] == '/')))
		return 0;
	if (asprintf(&path, "%s%s/spanbpf", has_state ? state : home,
		     has_state ? "" : "/.local/state") < 0)
		return error_no_memory(error);
	settings->state_directory = settings_adopt(settings, path, error);
	return settings->state_directory ? 0 : -1;
}

int config_load(struct config *config, const char *path, const struct flag_list *flags,
		const struct settings *previous, struct error *error)
{
	struct origins *origins = &config->origins;
	struct account account;

	*config = (struct config){ .origins.path = path };
	if (load(config, &schema_agent, flags, error) ||
	    default_state_directory(config->settings, error) ||
	    check_targets(config->settings, previous, origins, error) ||
	    add_implied_sections(config->settings, error))
		return -1;
	if (account_find(&account, config->settings->run_as, error))
		return origins_blame(origins, error, "run_as");
	if (check_network(config->settings, origins, error))
		return -1;
	return config->settings->dumps ? check_dumps(config->settings, origins, error) : 0;
}

int config_load_fetch(struct config *config, const struct flag_list *flags, struct error *error)
{
	*config = (struct config){ 0 };
	if (load(config, &schema_fetch, flags, error))
		return -1;
	return check_network(config->settings, &config->origins, error);
}

void config_release(struct config *config)
{
	settings_drop(config->settings);
	json_decref(config->origins.by_key);
	*config = (struct config){ 0 };
}
