/* SPDX-License-Identifier: MIT */
#include "agent/system/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int directory_open(const char *path, mode_t mode, struct error *error)
{
	char part[PATH_MAX];
	struct stat status;
	int directory, cause = 0;

	for (size_t length = 1; length <= strlen(path) && length < sizeof(part); length++) {
		if (path[length] && path[length] != '/')
			continue;
		snprintf(part, sizeof(part), "%.*s", (int)length, path);
		if (mkdir(part, path[length] ? 0755 : mode) != 0 && errno != EEXIST && !cause)
			cause = errno;
		if (lstat(part, &status) == 0 && S_ISLNK(status.st_mode) && status.st_uid &&
		    status.st_uid != geteuid())
			return error_set(
				error,
				"%s is a link that another user made; remove it, or choose another place",
				part);
	}
	directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (directory < 0 && errno == ENOENT && cause)
		errno = cause;
	return directory < 0 ? error_from_errno(error, "make the directory %s", path) : directory;
}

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
