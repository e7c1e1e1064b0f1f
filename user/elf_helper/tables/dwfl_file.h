/* SPDX-License-Identifier: MIT */
/* Gives libdw a file that is already open. libdw is kept from opening any file itself. */
#ifndef SPANBPF_ELF_HELPER_TABLES_DWFL_FILE_H
#define SPANBPF_ELF_HELPER_TABLES_DWFL_FILE_H

#include "elf_helper/files/elf_file.h"

#include <elfutils/libdwfl.h>

Dwfl *dwfl_file_begin(void);
/*
 * Call this between dwfl_report_begin and dwfl_report_end. The file must outlive `dwfl`. Returns
 * NULL on failure.
 */
Dwfl_Module *dwfl_file_report(Dwfl *dwfl, const struct elf_file *file);

#endif
