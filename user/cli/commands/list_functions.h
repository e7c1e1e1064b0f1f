/* SPDX-License-Identifier: MIT */
/* `spanbpf list --func`. */
#ifndef SPANBPF_CLI_COMMANDS_LIST_FUNCTIONS_H
#define SPANBPF_CLI_COMMANDS_LIST_FUNCTIONS_H

#include "cli/options/options.h"

int list_functions(const struct options *options, bool json, FILE *out, struct error *error);

#endif
