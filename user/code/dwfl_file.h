/* SPDX-License-Identifier: MIT */
/* Hands libdw a file that is already open, and finds its separate debug file. */
#ifndef SPANBPF_CODE_DWFL_FILE_H
#define SPANBPF_CODE_DWFL_FILE_H

#include "code/elf_file.h"

#include <elfutils/libdwfl.h>

struct code_source {
	struct elf_file elf;
	const char *path; /* as its process knows it */
	int root;	  /* that process's root directory, or -1 for the loader's own */
};

Dwfl *dwfl_file_begin(void);
/* Between dwfl_report_begin and dwfl_report_end. `source` outlasts `dwfl`. NULL on failure. */
Dwfl_Module *dwfl_file_report(Dwfl *dwfl, const struct code_source *source, uint64_t bias);

#endif
