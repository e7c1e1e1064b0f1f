/* SPDX-License-Identifier: MIT */
/*
 * libspanbpf_wait: `spanbpf run` preloads it for --func and --stacks, so that a program with no
 * runtime also waits to be attached, with its libraries loaded.
 */
#include "runtime/startup/announce.h"
#include "runtime/startup/notes.h"

#include <dlfcn.h>
#include <errno.h>
#include <spanbpf/alloc_link.h>
#include <spanbpf/arena.h>
#include <stdlib.h>

/* Only a runtime can count allocations. It waits for the loader by itself. */
static bool load_runtime(void)
{
	const char *path = secure_getenv(ARENA_RUNTIME_VARIABLE);

	if (!path || spanbpf_find_note(NOTE_ENTRY_POINTS, NULL))
		return false;
	if (dlopen(path, RTLD_NOW))
		return true;
	dlerror();
	return false;
}

static __attribute__((constructor)) void wait_for_loader(void)
{
	const char *socket_name = spanbpf_run_socket();
	int saved_errno = errno;

	if (socket_name && !load_runtime())
		spanbpf_announce(socket_name);
	errno = saved_errno;
}
