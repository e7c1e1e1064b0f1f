/* SPDX-License-Identifier: MIT */
/* Answers which functions, inlined ones too, and which lines an address stands for. */
#ifndef SPANBPF_ELF_HELPER_SOURCES_PLACE_TABLE_H
#define SPANBPF_ELF_HELPER_SOURCES_PLACE_TABLE_H

#include "elf_helper/files/answer.h"

/* Takes over the descriptor. The file uses up a number even if it cannot be read. */
enum answer_status place_table_add(int descriptor);
void place_table_answer(const struct place_request *request, FILE *out);

#endif
