/* SPDX-License-Identifier: MIT */
/* Every setting: its key, its shape, how its text is read, and its default. */
#ifndef SPANBPF_AGENT_SETTINGS_FIELDS_H
#define SPANBPF_AGENT_SETTINGS_FIELDS_H

#include "agent/settings/settings.h"
#include "base/error.h"

enum shape {
	SHAPE_ONE,
	SHAPE_LIST,
	SHAPE_MAP,
	SHAPE_SECTION, /* a text in its place stands for its first member */
	SHAPE_SECTIONS,
};

struct value_kind {
	json_t *(*read)(const char *text, struct error *error);
	bool is_path; /* in a file, one that is relative starts from the file's directory */
};

struct field {
	const char *key; /* NULL ends a table */
	const struct value_kind *kind;
	const char *fallback;
	const char *kept_as; /* in the settings, if not under its key */
	enum shape shape;
	const struct field *members;
};

extern const struct field agent_fields[], fetch_fields[];

extern const struct value_kind kind_text, kind_name, kind_path, kind_switch, kind_version,
	kind_timing, kind_pid, kind_count, kind_size, kind_time, kind_period, kind_percent,
	kind_hertz, kind_slow, kind_clock, kind_duty, kind_header, kind_tag, kind_contents,
	kind_secret_file, kind_secret_variable, kind_bare_secret;

#endif
