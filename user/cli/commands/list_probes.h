/* SPDX-License-Identifier: MIT */
/* The part of `list` that shows a program's own USDT probes. */
#ifndef SPANBPF_CLI_COMMANDS_LIST_PROBES_H
#define SPANBPF_CLI_COMMANDS_LIST_PROBES_H

#include "cli/options/options.h"

#include <stdio.h>

/* Returns how many probes it has written, or -1. What cannot be read has none. */
int list_probes(const struct options *options, bool json, bool with_libraries, FILE *out,
		struct error *error);

#endif
