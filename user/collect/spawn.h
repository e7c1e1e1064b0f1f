/* SPDX-License-Identifier: MIT */
/* Starts the command of `spanbpf run`. */
#ifndef SPANBPF_COLLECT_SPAWN_H
#define SPANBPF_COLLECT_SPAWN_H

#include "collect/target.h"

/*
 * Returns the child's PID once it has executed the command, or -1. Its environment is the
 * loader's, with the socket's name and, for an invoker, that user's HOME, USER and LOGNAME.
 * With `preload_alloc`, libspanbpf_alloc is first in its LD_PRELOAD.
 */
pid_t spawn(char *const *command, const char *socket_name, bool preload_alloc, const sigset_t *mask,
	    const struct invoker *invoker, struct error *error);

#endif
