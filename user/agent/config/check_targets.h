/* SPDX-License-Identifier: MIT */
/*
 * Checks the targets and the triggers, names those that have no name, and gives each target the
 * top-level `collect` and `schedule` if it has none of its own.
 */
#ifndef SPANBPF_AGENT_CONFIG_CHECK_TARGETS_H
#define SPANBPF_AGENT_CONFIG_CHECK_TARGETS_H

#include "agent/settings/settings.h"
#include "parse/origins.h"

/* `previous` has the settings from before a reload, or is NULL. */
int check_targets(struct settings *settings, const struct settings *previous,
		  struct origins *origins, struct error *error);

#endif
