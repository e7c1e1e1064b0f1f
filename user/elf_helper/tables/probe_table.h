/* SPDX-License-Identifier: MIT */
/* Answers REQUEST_PROBES: finds the runtime's USDT probes in a file's notes. */
#ifndef SPANBPF_ELF_HELPER_TABLES_PROBE_TABLE_H
#define SPANBPF_ELF_HELPER_TABLES_PROBE_TABLE_H

#include "elf_helper/files/answer.h"

/* The first has the runtime's own probes, and the second all the others. */
table_writer probe_table_write, usdt_table_write;

#endif
