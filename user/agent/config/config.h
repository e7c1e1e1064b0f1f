/* SPDX-License-Identifier: MIT */
/* Loads settings from a YAML file and from flags, and checks them. */
#ifndef SPANBPF_AGENT_CONFIG_CONFIG_H
#define SPANBPF_AGENT_CONFIG_CONFIG_H

#include "agent/config/flags.h"

/* Settings, with the origin of each one for later errors. All zeros is an empty config. */
struct config {
	struct settings *settings;
	struct origins origins;
};

/*
 * Flags override the file, and `path` may be NULL. On a reload, `previous` has the settings in use,
 * so that a target that is a PID keeps its name. Call config_release even after a failure.
 */
int config_load(struct config *config, const char *path, const struct flag_list *flags,
		const struct settings *previous, struct error *error);
/* Loads the settings of `spanbpf fetch`, which have only the section `fetch`. */
int config_load_fetch(struct config *config, const struct flag_list *flags, struct error *error);
void config_release(struct config *config);

#endif
