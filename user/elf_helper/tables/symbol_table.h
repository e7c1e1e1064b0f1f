/* SPDX-License-Identifier: MIT */
/* Answers REQUEST_SYMBOLS: lists the functions of a file, from whichever table has the most. */
#ifndef SPANBPF_ELF_HELPER_TABLES_SYMBOL_TABLE_H
#define SPANBPF_ELF_HELPER_TABLES_SYMBOL_TABLE_H

#include "elf_helper/files/answer.h"

table_writer symbol_table_write, variable_table_write;

#endif
