/* SPDX-License-Identifier: MIT */
/* The HTTP server: authentication, and the limits on the size, number and duration of requests. */
#ifndef SPANBPF_NET_SERVER_SERVER_H
#define SPANBPF_NET_SERVER_SERVER_H

#include "net/store/store.h"

struct server;

/*
 * Takes over the listener. With no store and a listener of -1, it only tests the certificate.
 * Returns NULL on failure.
 */
struct server *server_new(struct store *store, struct settings *settings, int listener,
			  struct error *error);
void server_free(struct server *server);

/* Returns true if the server can keep running under those settings. */
bool server_suits(const struct server *server, const struct listen_settings *listen);
/* Ends the connections that are out of time. Call it about once a second. */
void server_tend(struct server *server);

#endif
