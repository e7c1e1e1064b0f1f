/* SPDX-License-Identifier: MIT */
/*
 * libspanbpf_wait: `spanbpf run` preloads it for --func and --stacks, so that a program with no
 * runtime also waits to be attached, with its libraries loaded.
 */
#include "runtime/startup/announce.h"

#include <errno.h>

static __attribute__((constructor)) void wait_for_loader(void)
{
	const char *socket_name = spanbpf_run_socket();
	int saved_errno = errno;

	if (socket_name)
		spanbpf_announce(socket_name);
	errno = saved_errno;
}
