/* SPDX-License-Identifier: MIT */
/* A process's mappings, and the files behind them. process.h declares these. */
#include "os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* "start-end rwxp offset major:minor inode name" */
static bool parse_mapping(char *line, struct mapping *mapping)
{
	char *next = line;

	line[strcspn(line, "\n")] = '\0';
	mapping->start = strtoull(next, &next, 16);
	mapping->end = strtoull(next + (*next != '\0'), &next, 16);
	if (strlen(next) < 6)
		return false;
	mapping->executable = next[3] == 'x';
	mapping->shared = next[4] == 's';
	mapping->offset = strtoull(next + 5, &next, 16);
	mapping->device = strtoull(next, &next, 16) << 32;
	mapping->device |= strtoull(next + (*next != '\0'), &next, 16);
	mapping->inode = strtoull(next, &next, 10);
	mapping->name = next + strspn(next, " ");
	return true;
}

int process_visit_mappings(const struct process_handle *process, mapping_visitor *visit,
			   void *context, struct error *error)
{
	int descriptor = openat(process->directory, "maps", O_RDONLY | O_CLOEXEC);
	FILE *maps = descriptor < 0 ? NULL : fdopen(descriptor, "r");
	struct mapping mapping;
	char *line = NULL;
	size_t size = 0;
	int result = 0;

	if (!maps) {
		result = error_from_errno(error, "read the mappings of process %d", process->pid);
		if (descriptor >= 0)
			close(descriptor);
		return result;
	}
	while (result == 0 && getline(&line, &size, maps) > 0)
		if (parse_mapping(line, &mapping))
			result = visit(&mapping, context, error);
	free(line);
	fclose(maps);
	return result;
}

/* Looks before it opens: opening a device that the process has mapped could have effects. */
int process_open_mapping(const struct process_handle *process, const struct mapping *mapping,
			 int flags)
{
	struct stat status;
	char path[64];
	int handle, file = -1, number = EINVAL;

	snprintf(path, sizeof(path), "map_files/%llx-%llx", (unsigned long long)mapping->start,
		 (unsigned long long)mapping->end);
	handle = openat(process->directory, path, O_PATH | O_CLOEXEC);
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
