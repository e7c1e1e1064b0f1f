/* SPDX-License-Identifier: MIT */
/* Names for the code that no sized symbol covers: PLT stubs, and labels in hand-written assembly.
 */
#ifndef SPANBPF_ELF_HELPER_TABLES_LABEL_TABLE_H
#define SPANBPF_ELF_HELPER_TABLES_LABEL_TABLE_H

#include "elf_helper/files/answer.h"

table_writer label_table_write;

#endif
