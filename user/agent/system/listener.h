/* SPDX-License-Identifier: MIT */
/* The socket that the agent serves on. Root binds it, and never accepts on it. */
#ifndef SPANBPF_AGENT_SYSTEM_LISTENER_H
#define SPANBPF_AGENT_SYSTEM_LISTENER_H

#include "base/error.h"

#include <netinet/in.h>
#include <stdbool.h>

struct address {
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	};
};

struct address_text {
	char text[INET6_ADDRSTRLEN + 16];
};

/* Reads "HOST:PORT" or "[HOST]:PORT". The host is numeric or localhost, and by default loopback. */
int address_parse(struct address *address, const char *text, struct error *error);
bool address_is_loopback(const struct address *address);

/* Returns the descriptor, or -1. */
int listener_open(const char *text, struct error *error);
/* Returns the bound address, which has the real port if port 0 was asked for. */
struct address listener_address(int listener);
struct address_text address_spell(const struct address *address);

#endif
