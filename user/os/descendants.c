/* SPDX-License-Identifier: MIT */
#include "os/descendants.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

static size_t add_children(pid_t parent, pid_t found[DESCENDANTS_MAX], size_t count)
{
	char pattern[64], *word = NULL;
	size_t size = 0;
	glob_t lists;

	snprintf(pattern, sizeof(pattern), "/proc/%d/task/*/children", parent);
	if (glob(pattern, GLOB_NOSORT, NULL, &lists) != 0)
		return count;
	for (size_t index = 0; index < lists.gl_pathc; index++) {
		FILE *list = fopen(lists.gl_pathv[index], "re");

		while (list && count < DESCENDANTS_MAX && getdelim(&word, &size, ' ', list) > 0)
			found[count++] = (pid_t)strtol(word, NULL, 10);
		if (list)
			fclose(list);
	}
	free(word);
	globfree(&lists);
	return count;
}

size_t descendants_list(pid_t ancestor, pid_t found[DESCENDANTS_MAX])
{
	size_t count = add_children(ancestor, found, 0);

	for (size_t index = 0; index < count; index++)
		count = add_children(found[index], found, count);
	return count;
}
