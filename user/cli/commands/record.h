/* SPDX-License-Identifier: MIT */
/* The loop that `attach` and `run` share: it collects windows from a target and writes them. */
#ifndef SPANBPF_CLI_COMMANDS_RECORD_H
#define SPANBPF_CLI_COMMANDS_RECORD_H

#include "cli/options/options.h"
#include "collect/target/target.h"

typedef struct target *target_maker(const struct options *options, const sigset_t *signal_mask,
				    struct error *error);

/* Returns the exit status. The output is checked before the target is made. */
int record(const struct options *options, target_maker *make_target);

#endif
