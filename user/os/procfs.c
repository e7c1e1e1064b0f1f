/* SPDX-License-Identifier: MIT */
#include "os/procfs.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

ssize_t procfs_read(int directory, const char *name, char *text, size_t size)
{
	int file = openat(directory, name, O_RDONLY | O_CLOEXEC);
	ssize_t length = file < 0 ? -1 : read(file, text, size - 1);

	if (file >= 0)
		close(file);
	text[length > 0 ? length : 0] = '\0';
	return length;
}

bool procfs_read_stat(int directory, const char *name, uint64_t fields[STAT_FIELDS])
{
	char text[1536];
	char *next =
		procfs_read(directory, name, text, sizeof(text)) > 0 ? strrchr(text, ')') : NULL;

	if (!next || strlen(next) < 3)
		return false;
	fields[STAT_STATE] = (unsigned char)next[2];
	next += 3;
	for (int field = STAT_PARENT; field < STAT_FIELDS; field++)
		fields[field] = strtoull(next, &next, 10);
	return true;
}

uint32_t procfs_own_id(pid_t id)
{
	char path[32], status[4096], *ids;

	snprintf(path, sizeof(path), "/proc/%d/status", id);
	procfs_read(AT_FDCWD, path, status, sizeof(status));
	ids = strstr(status, "\nNSpid:\t");
	if (!ids)
		return (uint32_t)id;
	ids[1 + strcspn(ids + 1, "\n")] = '\0';
	return (uint32_t)strtoul(strrchr(ids, '\t'), NULL, 10);
}
