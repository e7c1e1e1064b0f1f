/* SPDX-License-Identifier: MIT */
#include "elf_helper/tables/header_table.h"

#include <elfutils/libdwelf.h>
#include <string.h>

#define RUNTIME_SECTION "spanbpf_text"
#define GO_SECTION ".go.buildinfo"

static void read_sections(Elf *elf, struct header_table *table)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header = { 0 };
		const char *name = elf_section_name(elf, section, &header);

		if (header.sh_type == SHT_SYMTAB)
			table->flags |= FILE_HAS_SYMBOL_TABLE;
		if (name && strstr(name, "debug_info") && header.sh_type != SHT_NOBITS)
			table->flags |= FILE_HAS_DWARF;
		if (name && strcmp(name, GO_SECTION) == 0 && header.sh_size)
			table->flags |= FILE_IS_GO;
		if (name && strcmp(name, ".fini") == 0)
			table->exit_address = header.sh_addr;
		if (name && strcmp(name, RUNTIME_SECTION) == 0 && !table->runtime_bytes) {
			table->runtime_address = header.sh_addr;
			table->runtime_bytes = header.sh_size;
		}
	}
}

static void read_debug_clues(Elf *elf, struct header_table *table)
{
	const void *build_id;
	ssize_t length = dwelf_elf_gnu_build_id(elf, &build_id);
	GElf_Word checksum;
	const char *link = dwelf_elf_gnu_debuglink(elf, &checksum);

	if (length > 0 && length <= BUILD_ID_BYTES_MAX) {
		table->build_id_bytes = (uint32_t)length;
		memcpy(table->build_id, build_id, (size_t)length);
	}
	snprintf(table->debug_link, sizeof(table->debug_link), "%s", link ? link : "");
}

enum answer_status header_table_write(const struct elf_file *file, FILE *out)
{
	struct header_table table = { 0 };

	read_sections(file->elf, &table);
	read_debug_clues(file->elf, &table);
	answer_begin(out, ANSWER_OK, sizeof(table) + file->load_count * sizeof(struct segment));
	fwrite(&table, sizeof(table), 1, out);
	for (const GElf_Phdr *load = file->loads; load < file->loads + file->load_count; load++)
		fwrite(&(struct segment){ load->p_vaddr, load->p_offset, load->p_filesz,
					  (load->p_flags & PF_X) != 0 },
		       sizeof(struct segment), 1, out);
	return ANSWER_OK;
}
