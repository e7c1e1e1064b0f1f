/* SPDX-License-Identifier: MIT */
/*
 * Starts spanbpf-net, the program that has all the code that talks to the network. It gives up
 * root's powers before it reads anything.
 */
#ifndef SPANBPF_AGENT_CHANNEL_NET_PROCESS_H
#define SPANBPF_AGENT_CHANNEL_NET_PROCESS_H

#include "agent/settings/config.h"

#include <sys/types.h>

struct account {
	uid_t uid;
	gid_t gid;
};

/* By name or number. Root is refused. */
int account_find(struct account *account, const char *name, struct error *error);

/* `job` is serve, check or fetch. Sets `*channel`, and returns the PID; or -1. */
pid_t helper_start(const char *job, const char *user, int output, int *channel,
		   struct error *error);
/* Does a job that ends, check or fetch, with the settings. Its output goes to that descriptor. */
int helper_run(const char *job, struct config *config, int output, struct error *error);

#endif
