/* SPDX-License-Identifier: MIT */
/* Opens a file whose path a profiled program has chosen. */
#ifndef SPANBPF_OS_REGULAR_FILE_H
#define SPANBPF_OS_REGULAR_FILE_H

/*
 * Returns a descriptor for reading, or -1 unless the path leads to a regular file that is not
 * empty. `root` is the program's root directory, or -1 for the loader's.
 */
int regular_file_open(int root, const char *path);

#endif
