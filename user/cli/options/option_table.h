/* SPDX-License-Identifier: MIT */
/* Every option of every command. */
#ifndef SPANBPF_CLI_OPTIONS_OPTION_TABLE_H
#define SPANBPF_CLI_OPTIONS_OPTION_TABLE_H

#include "parse/values.h"

#include <stddef.h>

#define OPTIONS_MAX 128

struct option_info {
	const char *name; /* NULL ends the table */
	int letter;
	const char *argument; /* NULL for a switch */
	unsigned int commands;
	value_parser *parse; /* NULL if it is only a setting */
	size_t offset;
	const char *setting; /* what it stands for in the agent; see struct flag */
	const char *help;
};

extern const struct option_info option_table[];

#endif
