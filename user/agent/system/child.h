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
	const char *const *variables; /* NAME=VALUE for its environment; both lists end in NULL */
	/*
	 * The child's first descriptors. A 0 keeps the agent's own, or for input opens /dev/null.
	 */
	int descriptors[CHILD_DESCRIPTORS];
	bool shares_group; /* so that Ctrl-C reaches it */
};

/* Returns the child's PID, or -1. */
pid_t child_start(const struct child_request *request, struct error *error);
/*
 * Waits for the child, and returns its status as wait does. The child is killed at the timeout.
 * Before that, it is sent SIGINT if the descriptor `stop`, which may be -1, becomes readable.
 */
int child_wait(pid_t pid, int64_t timeout_nanos, int stop);

#endif
