/* SPDX-License-Identifier: MIT */
/*
 * Starts spanbpf-net, the program that has all the code that talks to the network. It gives up
 * root's powers before it reads anything.
 */
#ifndef SPANBPF_AGENT_CHANNEL_NET_PROCESS_H
#define SPANBPF_AGENT_CHANNEL_NET_PROCESS_H

#include "agent/config/config.h"

#include <sys/types.h>

/* `job` is serve, check or fetch. Sets `*channel`, and returns the PID; or -1. */
pid_t net_process_start(const char *job, const char *user, int output, int *channel,
			struct error *error);
/* Does a job that ends, check or fetch, with the settings. Its output goes to that descriptor. */
int net_process_run(const char *job, struct config *config, int output, struct error *error);

#endif
