/* SPDX-License-Identifier: MIT */
/* Turns the settings of a target's probes into the choice that a session takes. */
#ifndef SPANBPF_AGENT_CONFIG_PROBE_SETTINGS_H
#define SPANBPF_AGENT_CONFIG_PROBE_SETTINGS_H

#include "agent/settings/settings.h"
#include "parse/origins.h"
#include "parse/probe_rules.h"

/* The choice points into the settings. On failure, `*key` is the setting that is wrong. */
int probe_settings_choose(const struct collect_settings *collect, struct probe_choice *choice,
			  struct dotted_key *key, struct error *error);

#endif
