/* SPDX-License-Identifier: MIT */
/* Runs the user's command for a dump that has been written. */
#ifndef SPANBPF_AGENT_DUMPS_COMMAND_H
#define SPANBPF_AGENT_DUMPS_COMMAND_H

#include "agent/dumps/dump.h"

/* Waits for the command to end. Does nothing if the settings have no command. */
int dump_run_command(const struct dump *dump, struct error *error);

#endif
