/* SPDX-License-Identifier: MIT */
/* Fills a `struct options` from a command line, as the table of options directs. */
#ifndef SPANBPF_CLI_OPTIONS_OPTION_PARSER_H
#define SPANBPF_CLI_OPTIONS_OPTION_PARSER_H

#include "cli/options/options.h"

/* argv[0] is the command's name. Call options_release even after a failure. */
int options_parse(struct options *options, const struct command *command, int argc, char **argv,
		  struct error *error);
void options_release(struct options *options);

#endif
