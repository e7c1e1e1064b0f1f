/* SPDX-License-Identifier: MIT */
#include "runtime/memory/descriptors.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

/* The low numbers stay the program's, and the kernel's first table of 64 need not grow. */
#define FIRST_NUMBER 61

bool spanbpf_needs_no_descriptors(const void *mapping, size_t bytes)
{
	char path[64];
	int handle;

	snprintf(path, sizeof(path), "/proc/self/map_files/%lx-%lx", (uintptr_t)mapping,
		 (uintptr_t)mapping + bytes);
	handle = open(path, O_PATH | O_CLOEXEC);
	if (handle >= 0)
		close(handle);
	return handle >= 0;
}

void spanbpf_keep_descriptor(int file)
{
	char path[32];
	int handle;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	handle = open(path, O_PATH | O_CLOEXEC);
	if (handle < 0)
		return;
	fcntl(handle, F_DUPFD_CLOEXEC, FIRST_NUMBER);
	close(handle);
}
