/* SPDX-License-Identifier: MIT */
#include "base/installed.h"

#include "base/array.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

int installed_find(const char *name, char path[PATH_MAX], struct error *error)
{
	static const char *const suffixes[] = { "", "/" SPANBPF_LIBDIR_FROM_BINDIR };
	char directory[PATH_MAX / 2] = "";

	if (readlink("/proc/self/exe", directory, sizeof(directory) - 1) <= 0)
		return error_from_errno(error, "find where spanbpf is");
	*strrchr(directory, '/') = '\0';
	for (size_t index = 0; index < ARRAY_LENGTH(suffixes); index++) {
		snprintf(path, PATH_MAX, "%s%s/%s", directory, suffixes[index], name);
		if (access(path, R_OK) == 0)
			return 0;
	}
	return error_set(error, "the command needs %s, which is not there; run `make install`",
			 path);
}
