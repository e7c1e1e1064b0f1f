/* SPDX-License-Identifier: MIT */
/*
 * The folders in the state directory that belong to the network process. That process reaches them
 * only through the descriptors that these functions return.
 */
#ifndef SPANBPF_AGENT_CHANNEL_STATE_FOLDERS_H
#define SPANBPF_AGENT_CHANNEL_STATE_FOLDERS_H

#include "agent/settings/settings.h"

/* Also locks the spool. Returns -1 on failure. */
int state_open_spool(const struct settings *settings, struct error *error);
/* The agent can do without a history on disk, so a failure is only logged. Returns -1 then. */
int state_open_history(const struct settings *settings);

#endif
