/* SPDX-License-Identifier: MIT */
/* HTTP: who may ask, and how much, how many and for how long. */
#ifndef SPANBPF_NET_SERVER_SERVER_H
#define SPANBPF_NET_SERVER_SERVER_H

#include "net/store/store.h"

struct server;

/* Takes over the listener. With -1 and no store, it only tries the certificate. NULL on failure. */
struct server *server_new(struct store *store, struct settings *settings, int listener,
			  struct error *error);
void server_free(struct server *server);

/* Whether it can go on under those settings. */
bool server_suits(const struct server *server, const struct listen_settings *listen);
/* Ends the connections that are out of time. Call it about once a second. */
void server_tend(struct server *server);

#endif
