/* SPDX-License-Identifier: MIT */
/* The agent's root process, which finds the targets and ends all their windows together. */
#ifndef SPANBPF_AGENT_AGENT_H
#define SPANBPF_AGENT_AGENT_H

#include "agent/config/config.h"

struct agent;

/* The caller must have blocked its signals. Returns NULL on failure. */
struct agent *agent_new(struct config *config, struct error *error);
/* Ends the last windows, finishes dumps, and detaches. */
void agent_free(struct agent *agent);

/* Loads the settings again. If the new ones are bad, logs why and keeps the old ones. */
void agent_reload(struct agent *agent, const char *path, const struct flag_list *flags);
/* Works until that descriptor is readable. */
void agent_run(struct agent *agent, int interruption);

#endif
