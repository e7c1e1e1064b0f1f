/* SPDX-License-Identifier: MIT */
#include "agent/system/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BACKLOG 128

int address_parse(struct address *address, const char *text, struct error *error)
{
	const char *colon = strrchr(text, ':'), *digits = colon ? colon + 1 : text;
	int length = colon ? (int)(colon - text) : 0;
	bool is_v6 = length >= 2 && text[0] == '[' && text[length - 1] == ']';
	unsigned long port = strtoul(digits, NULL, 10);
	char host[INET6_ADDRSTRLEN + 1];

	snprintf(host, sizeof(host), "%.*s", length - 2 * is_v6, text + is_v6);
	memset(address, 0, sizeof(*address));
	if (is_v6)
		address->v6 = (struct sockaddr_in6){ .sin6_family = AF_INET6,
						     .sin6_port = htons((uint16_t)port) };
	else
		address->v4 = (struct sockaddr_in){ .sin_family = AF_INET,
						    .sin_port = htons((uint16_t)port),
						    .sin_addr = { htonl(INADDR_LOOPBACK) } };
	if (digits[0] && !digits[strspn(digits, "0123456789")] && port <= UINT16_MAX &&
	    (is_v6 ? inet_pton(AF_INET6, host, &address->v6.sin6_addr) == 1
		   : !host[0] || strcmp(host, "localhost") == 0 ||
			     inet_pton(AF_INET, host, &address->v4.sin_addr) == 1))
		return 0;
	return error_set(
		error,
		"'%s' is not an address to listen on; write it in numbers, like 127.0.0.1:7726, 0.0.0.0:7726 or [::1]:7726",
		text);
}

bool address_is_loopback(const struct address *address)
{
	if (address->any.sa_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
	return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

int listener_open(const char *text, struct error *error)
{
	struct address address;
	int listener;

	if (address_parse(&address, text, error))
		return -1;
	listener = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (listener >= 0 &&
	    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) == 0 &&
	    bind(listener, &address.any, sizeof(address)) == 0 && listen(listener, BACKLOG) == 0)
		return listener;
	error_format(error, "cannot listen on %s: %s; choose another %s", text, strerror(errno),
		     errno == EADDRINUSE ? "port, or stop what has this one" : "address");
	if (listener >= 0)
		close(listener);
	return -1;
}

struct address listener_address(int listener)
{
	struct address address = { 0 };

	getsockname(listener, &address.any, &(socklen_t){ sizeof(address) });
	return address;
}

struct address_text address_spell(const struct address *address)
{
	bool is_v6 = address->any.sa_family == AF_INET6;
	char host[INET6_ADDRSTRLEN] = "";
	struct address_text spelling;

	inet_ntop(address->any.sa_family,
		  is_v6 ? (const void *)&address->v6.sin6_addr : &address->v4.sin_addr, host,
		  sizeof(host));
	snprintf(spelling.text, sizeof(spelling.text), is_v6 ? "[%s]:%u" : "%s:%u", host,
		 ntohs(is_v6 ? address->v6.sin6_port : address->v4.sin_port));
	return spelling;
}
