/* SPDX-License-Identifier: MIT */
/* Answers REQUEST_HEADERS: a file's segments, and what leads to its debug file. */
#ifndef SPANBPF_ELF_HELPER_TABLES_HEADER_TABLE_H
#define SPANBPF_ELF_HELPER_TABLES_HEADER_TABLE_H

#include "elf_helper/files/answer.h"

table_writer header_table_write;

#endif
