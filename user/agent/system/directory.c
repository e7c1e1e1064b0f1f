/* SPDX-License-Identifier: MIT */
#include "agent/system/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

DIR *directory_list(int directory)
{
	int own = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *list = own < 0 ? NULL : fdopendir(own);

	if (own >= 0 && !list)
		close(own);
	return list;
}

int directory_give(int directory, uid_t uid, gid_t gid, struct error *error)
{
	/* Without root, spanbpf-net stays the agent's own user. */
	if (geteuid() == 0 && fchown(directory, uid, gid) != 0)
		return error_from_errno(error, "give the spool to user %u", uid);
	return 0;
}
