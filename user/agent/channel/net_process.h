/* SPDX-License-Identifier: MIT */
/*
 * Starts the network process, spanbpf-net, which has all the code that talks to the network. That
 * program gives up root's rights before it reads anything.
 */
#ifndef SPANBPF_AGENT_CHANNEL_NET_PROCESS_H
#define SPANBPF_AGENT_CHANNEL_NET_PROCESS_H

#include "agent/config/config.h"

#include <sys/types.h>

/* `job` is serve, check or fetch. Sets `*channel`, and returns the PID; or -1. */
pid_t net_process_start(const char *job, const char *user, int output, int *channel,
			struct error *error);
/* Runs the job check or fetch to its end. The job's output goes to the descriptor `output`. */
int net_process_run(const char *job, struct config *config, int output, struct error *error);

#endif
