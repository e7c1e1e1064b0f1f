/* SPDX-License-Identifier: MIT */
/* Preloaded, it gives a server that has no spans one for each reply. */
#include <spanbpf.h>

#include <stddef.h>
#include <sys/socket.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t send(int socket, const void *bytes, size_t count, int flags)
{
	SPANBPF_SPAN("reply");

	return sendto(socket, bytes, count, flags, NULL, 0);
}
