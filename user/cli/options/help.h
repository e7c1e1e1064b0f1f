/* SPDX-License-Identifier: MIT */
/* The text of `spanbpf COMMAND --help`. The manual pages and completions are made from it. */
#ifndef SPANBPF_CLI_OPTIONS_HELP_H
#define SPANBPF_CLI_OPTIONS_HELP_H

#include "cli/options/options.h"

void help_print(const struct command *command);

#endif
