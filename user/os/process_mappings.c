/* SPDX-License-Identifier: MIT */
#include "os/process_mappings.h"

#include "base/array.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A line is "start-end rwxp offset major:minor inode name". */
static bool parse_mapping(char *line, struct mapping *mapping)
{
	char *next = line;

	mapping->start = strtoull(next, &next, 16);
	mapping->end = strtoull(next + (*next != '\0'), &next, 16);
	if (strlen(next) < 6)
		return false;
	mapping->writable = next[2] == 'w';
	mapping->executable = next[3] == 'x';
	mapping->shared = next[4] == 's';
	mapping->offset = strtoull(next + 5, &next, 16);
	mapping->device = strtoull(next, &next, 16) << 32;
	mapping->device |= strtoull(next + (*next != '\0'), &next, 16);
	mapping->inode = strtoull(next, &next, 10);
	mapping->name = next + strspn(next, " ");
	return true;
}

/* The file has no NUL in it, so one getdelim reads all of it. */
static int read_text(struct mapping_list *list, const struct process_handle *process,
		     struct error *error)
{
	int descriptor = openat(process->directory, "maps", O_RDONLY | O_CLOEXEC);
	FILE *maps = descriptor < 0 ? NULL : fdopen(descriptor, "r");
	size_t size = 0;
	int result = 0;

	if (!maps || getdelim(&list->text, &size, '\0', maps) < 0)
		result = error_from_errno(error, "read the mappings of process %d", process->pid);
	if (maps)
		fclose(maps);
	else if (descriptor >= 0)
		close(descriptor);
	return result;
}

int mapping_list_read(struct mapping_list *list, const struct process_handle *process,
		      struct error *error)
{
	int result = read_text(list, process, error);

	for (char *rest = list->text, *line; result == 0 && (line = strsep(&rest, "\n"));) {
		result = array_reserve(list->items, list->capacity, list->count + 1, error);
		list->count += result == 0 && parse_mapping(line, &list->items[list->count]);
	}
	if (!process_has_memory(process) || !process_thread_is_alive(process))
		return 0;
	return result ? -1 : 1;
}

int mapping_list_require(struct mapping_list *list, const struct process_handle *process,
			 struct error *error)
{
	int result = mapping_list_read(list, process, error);

	if (result == 0)
		return error_set(
			error,
			"process %d exited or started another program while it was being read; try again",
			process->pid);
	return result < 0 ? -1 : 0;
}

void mapping_list_release(struct mapping_list *list)
{
	free(list->items);
	free(list->text);
	*list = (struct mapping_list){ 0 };
}

int mapping_list_check_width(const struct mapping_list *list, const struct process_handle *process,
			     struct error *error)
{
	if (!list->count || list->items[list->count - 1].start > UINT32_MAX)
		return 0;
	return error_set(
		error,
		"process %d (%s) is a 32-bit program, which spanbpf cannot profile; build it for 64 bits",
		process->pid, process->command);
}
