/* SPDX-License-Identifier: MIT */
/* Finds the separate debug file of an executable or library, as its process would see it. */
#ifndef SPANBPF_CODE_FILES_DEBUG_FILE_H
#define SPANBPF_CODE_FILES_DEBUG_FILE_H

#include "code/files/code_file.h"

/*
 * Returns a descriptor, or -1 if no file has both the same build id and what is wanted. `path` is
 * the file's own path below `root`, which is the process's root directory, or -1 for the loader's.
 */
int debug_file_open(const struct code_file *file, const char *path, int root, enum file_flag wanted,
		    struct helper *helper);
/* Opens a file to which DWARF refers, of split DWARF or of dwz. Returns -1 for any other kind of
 * file. */
int debug_file_open_part(int root, const char *path);
bool debug_file_is_elf(int descriptor);

#endif
