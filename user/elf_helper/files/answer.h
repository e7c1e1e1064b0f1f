/* SPDX-License-Identifier: MIT */
/* Writing an answer to the loader. */
#ifndef SPANBPF_ELF_HELPER_FILES_ANSWER_H
#define SPANBPF_ELF_HELPER_FILES_ANSWER_H

#include "base/blob.h"
#include "elf_helper/files/elf_file.h"

#include <stdio.h>

/* Writes a whole answer and returns ANSWER_OK, or writes nothing and returns the reason. */
typedef enum answer_status table_writer(const struct elf_file *file, FILE *out);

/* Writes the header. The caller then writes exactly `bytes`. */
void answer_begin(FILE *out, enum answer_status status, size_t bytes);
/* Empties the builder into an answer. The result is that of a table_writer. */
enum answer_status answer_from_builder(FILE *out, struct blob_builder *builder);
/* Opens the file for the writer. If either step fails, the answer gives the reason. */
void answer_with_table(table_writer *write_table, int descriptor, FILE *out);

#endif
