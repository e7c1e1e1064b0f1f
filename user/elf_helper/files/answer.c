/* SPDX-License-Identifier: MIT */
#include "elf_helper/files/answer.h"

void answer_begin(FILE *out, enum answer_status status, size_t bytes)
{
	fwrite(&(struct helper_header){ status, bytes }, sizeof(struct helper_header), 1, out);
}

enum answer_status answer_from_builder(FILE *out, struct blob_builder *builder)
{
	struct error ignored;
	struct blob *table = blob_finish(builder, 0, &ignored);

	if (!table)
		return ANSWER_TOO_LARGE;
	answer_begin(out, ANSWER_OK, table->size);
	fwrite(table->bytes, 1, table->size, out);
	blob_drop(table);
	return ANSWER_OK;
}

void answer_with_table(table_writer *write_table, int descriptor, FILE *out)
{
	struct elf_file file;
	enum answer_status status = elf_file_open(&file, descriptor);

	if (status == ANSWER_OK) {
		status = write_table(&file, out);
		elf_file_close(&file);
	}
	if (status != ANSWER_OK)
		answer_begin(out, status, 0);
}
