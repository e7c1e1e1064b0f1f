/* SPDX-License-Identifier: MIT */
#include "os/descendants.h"

#include "base/array.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

static int add(struct pid_list *list, const char *text, struct error *error)
{
	pid_t pid = (pid_t)strtol(text, NULL, 10);

	if (array_reserve(list->items, list->capacity, list->count + 1, error))
		return -1;
	list->items[list->count] = pid;
	list->count += pid > 0;
	return 0;
}

/* A thread that has exited meanwhile is no failure. */
static int add_listed(struct pid_list *list, const char *path, struct error *error)
{
	FILE *file = fopen(path, "re");
	char *word = NULL;
	size_t size = 0;
	int result = 0;

	if (!file)
		return errno == ENOENT || errno == ESRCH ? 0
							 : error_from_errno(error, "read %s", path);
	while (result == 0 && getdelim(&word, &size, ' ', file) > 0)
		result = add(list, word, error);
	free(word);
	fclose(file);
	return result;
}

static int add_children(pid_t parent, struct pid_list *list, struct error *error)
{
	char pattern[64];
	glob_t paths;
	int result = 0;

	snprintf(pattern, sizeof(pattern), "/proc/%d/task/*/children", parent);
	errno = 0;
	if (glob(pattern, GLOB_NOSORT, NULL, &paths) != 0)
		return errno == EMFILE || errno == ENOMEM
			       ? error_from_errno(error, "list the children of process %d", parent)
			       : 0;
	for (size_t index = 0; result == 0 && index < paths.gl_pathc; index++)
		result = add_listed(list, paths.gl_pathv[index], error);
	globfree(&paths);
	return result;
}

int descendants_list(pid_t ancestor, struct pid_list *list, struct error *error)
{
	int result = add_children(ancestor, list, error);

	for (size_t index = 0; result == 0 && index < list->count; index++)
		result = add_children(list->items[index], list, error);
	return result;
}

int processes_list(struct pid_list *list, struct error *error)
{
	DIR *directory = opendir("/proc");
	int result = directory ? 0 : error_from_errno(error, "list the processes in /proc");

	for (const struct dirent *entry; result == 0 && (entry = readdir(directory));)
		result = add(list, entry->d_name, error);
	if (directory)
		closedir(directory);
	return result;
}
