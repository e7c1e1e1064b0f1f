/* SPDX-License-Identifier: MIT */
/* Starts the command of `spanbpf run`. */
#ifndef SPANBPF_COLLECT_TARGET_SPAWN_H
#define SPANBPF_COLLECT_TARGET_SPAWN_H

#include "collect/target/target.h"

/*
 * Returns the child's PID once it has executed the command, or -1. Its environment is the
 * loader's, with the socket's name and, for an invoker, that user's HOME, USER and LOGNAME.
 * Where the options need them, it preloads libspanbpf_alloc, _wait or _patch; a static program,
 * which would not wait, is added to the session before it starts.
 */
pid_t spawn(char *const *command, const char *socket_name, struct session *session,
	    const struct session_options *options, const sigset_t *mask,
	    const struct invoker *invoker, struct error *error);

#endif
