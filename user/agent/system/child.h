/* SPDX-License-Identifier: MIT */
/* Starts a program with no shell, and with none of the environment that may hold secrets. */
#ifndef SPANBPF_AGENT_SYSTEM_CHILD_H
#define SPANBPF_AGENT_SYSTEM_CHILD_H

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define CHILD_DESCRIPTORS 4

struct child_request {
	const char *program; /* looked for in PATH if it has no slash */
	const char *const *arguments;
	const char *const *variables;	    /* more of them; either list ends in NULL */
	int descriptors[CHILD_DESCRIPTORS]; /* for its first ones; 0 leaves the agent's, or
					       /dev/null for input */
	bool shares_group;		    /* so that Ctrl-C reaches it */
};

/* Its PID, or -1. */
pid_t child_start(const struct child_request *request, struct error *error);
/*
 * Reaps it, and gives its status as wait does. It is killed after the time; and before that is sent
 * SIGINT if `stop`, which may be -1, becomes readable.
 */
int child_wait(pid_t pid, int64_t timeout_nanos, int stop);

#endif
