/* SPDX-License-Identifier: MIT */
/*
 * What a session is pointed at: a process that is running, or a command that the loader starts.
 * A target brings programs into the session as they appear, and says when it is over.
 */
#ifndef SPANBPF_COLLECT_TARGET_TARGET_H
#define SPANBPF_COLLECT_TARGET_TARGET_H

#include "collect/session/session.h"

#include <signal.h>

/* Call target->tend at least this often. */
#define TARGET_TEND_NANOS (100 * NANOS_PER_MILLI)

struct target {
	struct session *session;
	pid_t pid;
	int descriptor; /* readable when there is something to tend at once */
	bool ended;
	int exit_status;      /* as a shell would give it; 0 if the loader did not start it */
	struct error warning; /* of the last program that could not be attached to, or empty */

	int (*tend)(struct target *target, struct error *error);
	/* NULL unless the loader started it, in which case it decides when the profile ends. */
	void (*forward_signal)(struct target *target, int number);
	/* Detaches. A command that the loader started is waited for. Returns its exit status. */
	int (*free)(struct target *target);
};

/* Who ran sudo. */
struct invoker {
	bool present;
	uid_t uid;
	gid_t gid;
};

struct target *target_attach(pid_t pid, const struct session_options *options, struct error *error);

/* The command starts with `mask` as its signal mask, and as the invoker if there is one. */
struct target *target_run(char *const *command, const sigset_t *mask, const struct invoker *invoker,
			  const struct session_options *options, struct error *error);

#endif
