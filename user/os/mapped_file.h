/* SPDX-License-Identifier: MIT */
/* Opens the very file that a process has mapped. */
#ifndef SPANBPF_OS_MAPPED_FILE_H
#define SPANBPF_OS_MAPPED_FILE_H

#include "os/process_mappings.h"

/*
 * Returns a descriptor, or -1 with errno. The errno is EBADF if the loader may not use map_files,
 * and has found no other way to the file.
 */
int process_open_mapping(const struct process_handle *process, const struct mapping *mapping,
			 int flags);

#endif
