/* SPDX-License-Identifier: MIT */
/*
 * Under `spanbpf run`, a runtime that starts connects to the loader and waits for it to attach,
 * so that even the first span is seen. The loader hangs up when it is ready, or dead.
 */
#include "runtime/startup/announce.h"

#include <spanbpf/arena.h>

#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

/* A loader that is working sends a byte several times in this period, and a stopped one none. */
#define PATIENCE_MICROS 600000
#define HEARTBEATS_MAX 100

const char *spanbpf_run_socket(void)
{
	const char *name = secure_getenv(ARENA_RUN_VARIABLE);

	return name && name[0] && strlen(name) < sizeof(((struct sockaddr_un *)0)->sun_path) ? name
											     : NULL;
}

/* The byte asks for heartbeats, which an older runtime would take for the end of its wait. */
static void wait_for_loader(int connection)
{
	char byte = 0;

	send(connection, &byte, 1, MSG_NOSIGNAL);
	for (int beat = 0; beat < HEARTBEATS_MAX; beat++) {
		ssize_t got = read(connection, &byte, 1);

		if (got == 0 || (got < 0 && errno != EINTR))
			return;
	}
}

int spanbpf_connect(const char *socket_name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct timeval patience = { .tv_usec = PATIENCE_MICROS };
	size_t length = strlen(socket_name);
	int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (connection < 0)
		return -1;
	/* The leading NUL makes the name abstract: it needs no file system and no descriptor. */
	memcpy(address.sun_path + 1, socket_name, length);
	setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	if (connect(connection, (struct sockaddr *)&address,
		    (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length)) == 0)
		return connection;
	close(connection);
	return -1;
}

void spanbpf_announce(const char *socket_name)
{
	int connection = spanbpf_connect(socket_name);

	if (connection < 0)
		return;
	wait_for_loader(connection);
	close(connection);
}
