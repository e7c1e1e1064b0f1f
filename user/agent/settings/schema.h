/* SPDX-License-Identifier: MIT */
/*
 * Describes every setting: its key, its kind of value, its default, and its member in settings.h.
 */
#ifndef SPANBPF_AGENT_SETTINGS_SCHEMA_H
#define SPANBPF_AGENT_SETTINGS_SCHEMA_H

#include "agent/settings/kinds.h"
#include "agent/settings/settings.h"

enum shape {
	SHAPE_ONE,
	SHAPE_SECTION,	/* a pointer to a struct; a text in its stead stands for its first member */
	SHAPE_LIST,	/* a struct text_list */
	SHAPE_MAP,	/* a struct pair_list */
	SHAPE_SECTIONS, /* a list of structs */
};

struct section {
	const struct field *fields; /* the last one has no key */
	size_t bytes;
};

struct field {
	const char *key;
	size_t offset; /* of the member in its section's struct */
	enum shape shape;
	const struct value_kind *kind; /* of the value, or of each value of a list or a map */
	const struct section *section; /* of the struct, or of each item of a list or a map */
	const char *default_text;
	/*
	 * Several keys can fill one member, as password_file and password_env both fill `password`.
	 */
	const char *common_key;
	bool inherits_collect; /* whether the section starts as a copy of the top-level `collect` */
	bool is_derived;       /* whether the code fills it, so that it has no key for users */
};

/* The first two members of every list in settings.h, whatever the type of its items. */
struct any_list {
	char *items;
	size_t count;
} __attribute__((may_alias));

/* Both of these describe a struct settings. */
extern const struct section schema_agent, schema_fetch;
extern const struct section schema_collect, schema_listen, schema_push, schema_trigger,
	schema_dumps;

/* Returns NULL if a user cannot give that key in the section. */
const struct field *schema_find(const struct section *section, const char *key);
/* Gives each member of a zeroed struct its default. */
int schema_set_defaults(struct settings *settings, const struct section *section, void *members,
			struct error *error);
/* Returns a struct of defaults that is part of the settings, or NULL. */
void *schema_new_section(struct settings *settings, const struct section *section,
			 struct error *error);
/* Reads a value into its member. A text becomes part of the settings. */
int schema_read_value(struct settings *settings, const struct value_kind *kind, const char *text,
		      void *member, struct error *error);

#endif
