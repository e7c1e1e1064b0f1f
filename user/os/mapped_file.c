/* SPDX-License-Identifier: MIT */
#include "os/mapped_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define MEMFD_PREFIX "/memfd:"

/* The devices are compared only for a memfd, since overlayfs and btrfs show another in `maps`. */
static int open_if_same(int directory, const char *path, const struct mapping *mapping,
			bool by_device_too)
{
	int handle = openat(directory, path, O_PATH | O_CLOEXEC);
	struct stat status;

	if (handle < 0 || (fstat(handle, &status) == 0 && status.st_ino == mapping->inode &&
			   (!by_device_too || ((uint64_t)major(status.st_dev) << 32 |
					       minor(status.st_dev)) == mapping->device)))
		return handle;
	close(handle);
	errno = EBADF;
	return -1;
}

static int find_among_descriptors(const struct process_handle *process,
				  const struct mapping *mapping)
{
	int directory = openat(process->directory, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *list = directory < 0 ? NULL : fdopendir(directory);
	const struct dirent *entry;
	int handle = -1;

	if (!list)
		return -1;
	while (handle < 0 && (entry = readdir(list)))
		handle = open_if_same(directory, entry->d_name, mapping, true);
	closedir(list);
	errno = EBADF;
	return handle;
}

/* Only `exe` still leads to a file that has been deleted. */
static int find_by_name(const struct process_handle *process, const struct mapping *mapping)
{
	int handle = open_if_same(process->directory, "exe", mapping, false);
	char path[PATH_MAX + 8];

	snprintf(path, sizeof(path), "root%s", mapping->name);
	if (handle < 0)
		handle = open_if_same(process->directory, path, mapping, false);
	if (handle < 0)
		handle = open_if_same(AT_FDCWD, mapping->name, mapping, false);
	if (handle < 0 && errno != EMFILE)
		errno = EBADF;
	return handle;
}

/* Checks the file's type first, because opening a device can have side effects. */
int process_open_mapping(const struct process_handle *process, const struct mapping *mapping,
			 int flags)
{
	struct stat status;
	char path[64];
	int handle, file = -1, number = EINVAL;

	snprintf(path, sizeof(path), "map_files/%llx-%llx", (unsigned long long)mapping->start,
		 (unsigned long long)mapping->end);
	handle = openat(process->directory, path, O_PATH | O_CLOEXEC);
	if (handle < 0 && errno == EPERM)
		handle = strncmp(mapping->name, MEMFD_PREFIX, strlen(MEMFD_PREFIX)) == 0
				 ? find_among_descriptors(process, mapping)
				 : find_by_name(process, mapping);
	if (handle < 0)
		return -1;
	if (fstat(handle, &status) == 0 && S_ISREG(status.st_mode)) {
		snprintf(path, sizeof(path), "/proc/self/fd/%d", handle);
		file = open(path, flags | O_CLOEXEC | O_NONBLOCK);
		number = errno;
	}
	close(handle);
	errno = number;
	return file;
}
