/* SPDX-License-Identifier: MIT */
/* Makes settings out of a YAML file and flags, and says where a bad one came from. */
#ifndef SPANBPF_AGENT_SETTINGS_CONFIG_H
#define SPANBPF_AGENT_SETTINGS_CONFIG_H

#include "agent/settings/settings.h"
#include "base/error.h"

/*
 * A flag, as the setting that it stands for. `key` is dotted; `[]` adds to a list, and `{=}` adds
 * a pair, split at that character, to a map.
 */
struct flag {
	const char *name; /* NULL for the URL of `fetch` */
	const char *key, *value;
};

struct flag_list {
	struct flag *items;
	size_t count, capacity;
};

/* All zeros is an empty one. */
struct config {
	json_t *settings;
	json_t *origins;  /* by place, as in "targets.0.pid": a line's number or a flag's name */
	const char *path; /* NULL if there is no file */
	bool blames_flag; /* the last error was a flag's */
};

/* Flags go over the file. `previous` settings lend their targets' names. Release it in any case. */
int config_load(struct config *config, const char *path, const struct flag_list *flags,
		const json_t *previous, struct error *error);
/* For `fetch`: the settings have one section, of that name. */
int config_load_fetch(struct config *config, const struct flag_list *flags, struct error *error);
void config_release(struct config *config);

/* Puts the origin of that place, or of the nearest around it, before the error. Returns -1. */
int config_blame(struct config *config, struct error *error, const char *place, ...)
	PRINTF_LIKE(3, 4);

/* The steps of loading, each in its own file. Until it is converted, every value is text. */
json_t *config_read_file(struct config *config, struct error *error);
json_t *config_read_text(const char *text, struct error *error);
json_t *config_defaults(const char *section);
int config_check(struct config *config, const json_t *previous, struct error *error);
int config_check_client(struct config *config, json_t *client, const char *place,
			const char *variables, struct error *error);

#endif
