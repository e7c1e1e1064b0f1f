/* SPDX-License-Identifier: MIT */
/* Holds a program under `spanbpf run` until the loader has attached. */
#ifndef SPANBPF_RUNTIME_STARTUP_ANNOUNCE_H
#define SPANBPF_RUNTIME_STARTUP_ANNOUNCE_H

/* Returns the name of the loader's socket, or NULL if `spanbpf run` did not start the program. */
const char *spanbpf_run_socket(void);
void spanbpf_announce(const char *socket_name);
/* Returns a connection on which a read gives up if the loader is silent, or -1. */
int spanbpf_connect(const char *socket_name);

#endif
