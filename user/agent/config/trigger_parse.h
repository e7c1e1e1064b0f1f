/* SPDX-License-Identifier: MIT */
/* Works out what a trigger watches, and reads its thresholds in that quantity's units. */
#ifndef SPANBPF_AGENT_CONFIG_TRIGGER_PARSE_H
#define SPANBPF_AGENT_CONFIG_TRIGGER_PARSE_H

#include "agent/settings/settings.h"

/* On failure, `*key` is the key of the setting at fault. */
int trigger_parse(struct trigger_settings *trigger, const char **key, struct error *error);

#endif
