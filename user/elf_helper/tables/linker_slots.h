/* SPDX-License-Identifier: MIT */
/* Finds where a file keeps the addresses of dlopen and its like. */
#ifndef SPANBPF_ELF_HELPER_TABLES_LINKER_SLOTS_H
#define SPANBPF_ELF_HELPER_TABLES_LINKER_SLOTS_H

#include "elf_helper/files/answer.h"
#include "elf_helper/files/elf_file.h"

enum answer_status linker_slots_write(const struct elf_file *file, FILE *out);

#endif
