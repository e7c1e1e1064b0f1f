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

/* Only a loader that is stopped takes this long. */
#define PATIENCE_SECONDS 10

const char *spanbpf_run_socket(void)
{
	const char *name = secure_getenv(ARENA_RUN_VARIABLE);

	return name && name[0] && strlen(name) < sizeof(((struct sockaddr_un *)0)->sun_path) ? name
											     : NULL;
}

void spanbpf_announce(const char *socket_name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
	size_t length = strlen(socket_name);
	int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	char byte;

	if (connection < 0)
		return;
	/* The leading NUL makes the name abstract: it needs no file system and no descriptor. */
	memcpy(address.sun_path + 1, socket_name, length);
	setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	if (connect(connection, (struct sockaddr *)&address,
		    (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length)) == 0)
		while (read(connection, &byte, 1) < 0 && errno == EINTR)
			;
	close(connection);
}
