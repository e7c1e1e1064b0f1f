/* SPDX-License-Identifier: MIT */
/* Checks the sections that reach the network, and takes secrets from the environment. */
#ifndef SPANBPF_AGENT_CONFIG_CHECK_NETWORK_H
#define SPANBPF_AGENT_CONFIG_CHECK_NETWORK_H

#include "agent/settings/settings.h"
#include "parse/origins.h"

int check_network(struct settings *settings, struct origins *origins, struct error *error);

#endif
