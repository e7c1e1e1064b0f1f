/* SPDX-License-Identifier: MIT */
#include "agent/system/directory.h"

#include <fcntl.h>
#include <unistd.h>

DIR *directory_list(int directory)
{
	int own = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *list = own < 0 ? NULL : fdopendir(own);

	if (own >= 0 && !list)
		close(own);
	return list;
}
