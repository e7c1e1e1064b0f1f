/* SPDX-License-Identifier: MIT */
/* Gives libdw a file that is already open. libdw is kept from opening any file itself. */
#ifndef SPANBPF_ELF_HELPER_DWFL_FILE_H
#define SPANBPF_ELF_HELPER_DWFL_FILE_H

#include "elf_helper/elf_file.h"

#include <elfutils/libdwfl.h>

enum dwfl_use {
	FOR_SYMBOLS,
	FOR_UNWINDING
};

Dwfl *dwfl_file_begin(enum dwfl_use use);
/*
 * Call this between dwfl_report_begin and dwfl_report_end. The file must outlive `dwfl`. Returns
 * NULL on failure.
 */
Dwfl_Module *dwfl_file_report(Dwfl *dwfl, const struct elf_file *file, uint64_t bias);

#endif
