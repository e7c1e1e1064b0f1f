/* SPDX-License-Identifier: MIT */
/* Answers REQUEST_SITES: finds the span sites in a file, without running any of it. */
#ifndef SPANBPF_ELF_HELPER_TABLES_SITE_TABLE_H
#define SPANBPF_ELF_HELPER_TABLES_SITE_TABLE_H

#include "elf_helper/files/answer.h"

table_writer site_table_write;

#endif
