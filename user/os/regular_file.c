/* SPDX-License-Identifier: MIT */
#include "os/regular_file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Checks the file's type before it opens it, as the path could lead to a device or into /proc. */
int regular_file_open(int root, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = root < 0 ? 0 : RESOLVE_IN_ROOT };
	int handle = (int)syscall(SYS_openat2, root < 0 ? AT_FDCWD : root, path, &how, sizeof(how)),
	    file = -1;
	struct stat status;
	char link[32];

	if (handle < 0)
		return -1;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	if (fstat(handle, &status) == 0 && S_ISREG(status.st_mode) && status.st_size)
		file = open(link, O_RDONLY | O_CLOEXEC);
	close(handle);
	return file;
}
