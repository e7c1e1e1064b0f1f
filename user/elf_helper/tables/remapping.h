/* SPDX-License-Identifier: MIT */
/*
 * Answers REQUEST_REMAPPING: whether a file has the calls by which a program moves its code to huge
 * pages. They are mremap with MREMAP_FIXED, and mmap with MAP_FIXED for huge pages or for writable
 * code.
 */
#ifndef SPANBPF_ELF_HELPER_TABLES_REMAPPING_H
#define SPANBPF_ELF_HELPER_TABLES_REMAPPING_H

#include "elf_helper/files/answer.h"

table_writer remapping_write;

#endif
