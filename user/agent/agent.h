/* SPDX-License-Identifier: MIT */
/* The part of `spanbpf agent` that is root: it finds targets, and ends their windows in step. */
#ifndef SPANBPF_AGENT_AGENT_H
#define SPANBPF_AGENT_AGENT_H

#include "agent/config/config.h"

struct agent;

/* Signals must be blocked by now. NULL on failure. */
struct agent *agent_new(struct config *config, struct error *error);
/* Ends the last windows, finishes dumps, and detaches. */
void agent_free(struct agent *agent);

/* Loads the settings again. If they are bad it says so, and keeps the old. */
void agent_reload(struct agent *agent, const char *path, const struct flag_list *flags);
/* Works until that descriptor is readable. */
void agent_run(struct agent *agent, int interruption);

#endif
