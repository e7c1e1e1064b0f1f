/* SPDX-License-Identifier: MIT */
/* Lays the flags of the command line over the tree that was read from the YAML file. */
#ifndef SPANBPF_AGENT_CONFIG_FLAGS_H
#define SPANBPF_AGENT_CONFIG_FLAGS_H

#include "agent/settings/schema.h"
#include "parse/origins.h"

/*
 * A flag and the setting that it stands for. `key` is a dotted key, in which `[]` adds an item to a
 * list, and `{=}` adds a pair to a map after splitting the value at that character.
 */
struct flag {
	const char *name; /* NULL for the URL of `fetch` */
	const char *key, *value;
};

struct flag_list {
	struct flag *items;
	size_t count, capacity;
};

int flags_apply(const struct flag_list *flags, const struct section *section, json_t *tree,
		struct origins *origins, struct error *error);

#endif
