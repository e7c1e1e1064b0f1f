/* SPDX-License-Identifier: MIT */
/* The commands. Each is defined in the file of its name in this folder. */
#ifndef SPANBPF_CLI_COMMANDS_COMMANDS_H
#define SPANBPF_CLI_COMMANDS_COMMANDS_H

#include "cli/options/options.h"

extern const struct command attach_command, run_command, format_command, diff_command, top_command,
	list_command, calibrate_command, doctor_command, agent_command, fetch_command;

#endif
