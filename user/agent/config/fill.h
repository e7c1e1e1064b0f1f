/* SPDX-License-Identifier: MIT */
/* Fills the structs of the settings from a tree of texts, as the schema directs. */
#ifndef SPANBPF_AGENT_CONFIG_FILL_H
#define SPANBPF_AGENT_CONFIG_FILL_H

#include "agent/settings/schema.h"
#include "parse/origins.h"

/* An error names the line or the flag at fault. */
int fill_settings(struct settings *settings, const struct section *schema, json_t *tree,
		  struct origins *origins, struct error *error);

#endif
