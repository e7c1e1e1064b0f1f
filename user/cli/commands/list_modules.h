/* SPDX-License-Identifier: MIT */
/* Opens the file or the process that `list` was given. */
#ifndef SPANBPF_CLI_COMMANDS_LIST_MODULES_H
#define SPANBPF_CLI_COMMANDS_LIST_MODULES_H

#include "cli/options/options.h"
#include "code/files/modules.h"

int list_open_modules(const struct options *options, struct modules *modules, struct error *error);

#endif
