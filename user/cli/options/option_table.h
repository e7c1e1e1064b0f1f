/* SPDX-License-Identifier: MIT */
/* The table of every command's options. Both the parser and --help are driven by it. */
#ifndef SPANBPF_CLI_OPTIONS_OPTION_TABLE_H
#define SPANBPF_CLI_OPTIONS_OPTION_TABLE_H

#include "parse/values.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#define OPTIONS_MAX 128

struct option_info {
	const char *name; /* NULL ends the table */
	int letter;
	/* The argument's name in --help; NULL if it takes none. An optional one is "[=NAME]". */
	const char *argument;
	/* The command_bit of each command that takes the option. */
	unsigned int commands;
	value_parser *parse; /* NULL if the option only overrides a setting */
	/* The field of struct options that `parse` fills. */
	size_t offset;
	const char *setting; /* the key of the setting that it overrides; see struct flag */
	const char *help;
};

extern const struct option_info option_table[];

static inline bool option_needs_argument(const struct option_info *info)
{
	return info->argument && strncmp(info->argument, "[=", 2) != 0;
}

#endif
