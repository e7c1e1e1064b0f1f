/* SPDX-License-Identifier: MIT */
/* An executable or library that libelf has opened. The file may be malformed in any way. */
#ifndef SPANBPF_ELF_HELPER_FILES_ELF_FILE_H
#define SPANBPF_ELF_HELPER_FILES_ELF_FILE_H

#include "code/helper/protocol.h"

#include <gelf.h>
#include <stdbool.h>

struct elf_file {
	int descriptor; /* borrowed */
	Elf *elf;
	GElf_Phdr *loads; /* at least one */
	size_t load_count, load_capacity;
};

/* The file is open only if the result is ANSWER_OK. */
enum answer_status elf_file_open(struct elf_file *file, int descriptor);
void elf_file_close(struct elf_file *file);

/* Converts an address to an offset in the file. Returns false if no segment has the address. */
bool elf_file_offset(const struct elf_file *file, uint64_t address, uint64_t *offset);
/* Also fills `header`. Returns NULL if the name or the header cannot be read. */
const char *elf_section_name(Elf *elf, Elf_Scn *section, GElf_Shdr *header);

/* `slot` is the address in the file's GOT at which the dynamic linker puts that of the symbol. */
typedef void import_visitor(const char *name, uint64_t slot, void *context);
void elf_visit_imports(Elf *elf, import_visitor *visit, void *context);

/* libdw reads and unpacks every debug section that it knows. This empties, in the copy of the
 * headers, all but those whose names end in one of the words. The list ends in NULL. */
void elf_keep_debug_sections(Elf *elf, const char *const *endings);

#endif
