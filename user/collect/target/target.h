/* SPDX-License-Identifier: MIT */
/*
 * A target is what a session profiles: a running process, or a command that the loader starts. It
 * brings programs into the session as they appear, and says when profiling is over.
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
	int descriptor; /* readable when `tend` has work that cannot wait */
	bool ended;
	int exit_status;      /* as a shell would give it; 0 if the loader did not start it */
	struct error warning; /* why the last program could not be attached to, or empty */

	int (*tend)(struct target *target, struct error *error);
	/* Call this before the last window. It counts the programs that could not be added in time.
	 */
	int (*finish)(struct target *target, struct error *error);
	/* May be NULL. After the last window, fails if something that was asked for was never
	 * found. */
	int (*check_result)(struct target *target, struct error *error);
	/* This is NULL unless the loader started the command, whose exit then ends the profile. */
	void (*forward_signal)(struct target *target, int number);
	/* Detaches. A command that the loader started is waited for. Returns its exit status. */
	int (*free)(struct target *target);
};

/* The user who ran sudo. */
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
