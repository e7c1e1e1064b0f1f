/* SPDX-License-Identifier: MIT */
/* The kinds of value that a setting can take, and how each is read from its text. */
#ifndef SPANBPF_AGENT_SETTINGS_KINDS_H
#define SPANBPF_AGENT_SETTINGS_KINDS_H

#include "parse/values.h"

#include <stdbool.h>

struct value_kind {
	value_parser *read;
	/* The size of a number or a switch. If it is 0, `read` stores a text from malloc. */
	size_t bytes;
	const void *unset; /* the value of a setting that was not given; NULL for zeros */
	bool is_path; /* whether a relative path in the YAML file starts from the file's directory
		       */
};

extern const struct value_kind kind_text, kind_name, kind_path, kind_switch, kind_version, kind_why,
	kind_timing, kind_pid, kind_count, kind_size, kind_time, kind_period, kind_percent,
	kind_hertz, kind_slow, kind_clock, kind_duty, kind_header, kind_tag, kind_contents,
	kind_secret_file, kind_secret_variable, kind_bare_secret;

#endif
