/* SPDX-License-Identifier: MIT */
#include "elf_helper/files/elf_file.h"

#include "base/array.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static enum answer_status read_loads(struct elf_file *file)
{
	struct error ignored;
	GElf_Ehdr header;
	GElf_Phdr segment;

	if (!file->elf || !gelf_getehdr(file->elf, &header))
		return ANSWER_NOT_ELF;
	if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB)
		return ANSWER_WRONG_CLASS;
	for (int index = 0; gelf_getphdr(file->elf, index, &segment); index++) {
		if (segment.p_type != PT_LOAD)
			continue;
		if (array_reserve(file->loads, file->load_capacity, file->load_count + 1, &ignored))
			return ANSWER_TOO_LARGE;
		file->loads[file->load_count++] = segment;
	}
	return file->load_count ? ANSWER_OK : ANSWER_NOTHING_LOADED;
}

enum answer_status elf_file_open(struct elf_file *file, int descriptor)
{
	enum answer_status status;

	elf_version(EV_CURRENT);
	errno = 0;
	/* Read, not mapped: a file that is cut while it is mapped would raise SIGBUS. */
	*file = (struct elf_file){ .descriptor = descriptor,
				   .elf = elf_begin(descriptor, ELF_C_READ, NULL) };
	status = read_loads(file);
	if (status == ANSWER_OK)
		return status;
	status = errno == ENOMEM ? ANSWER_TOO_LARGE : status;
	elf_file_close(file);
	return status;
}

void elf_file_close(struct elf_file *file)
{
	elf_end(file->elf);
	free(file->loads);
	*file = (struct elf_file){ .descriptor = -1 };
}

bool elf_file_offset(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
	for (size_t index = 0; index < file->load_count; index++) {
		const GElf_Phdr *load = &file->loads[index];

		if (address - load->p_vaddr < load->p_filesz) {
			*offset = address - load->p_vaddr + load->p_offset;
			return true;
		}
	}
	return false;
}

const char *elf_section_name(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(elf, &names) != 0 || !gelf_getshdr(section, header))
		return NULL;
	return elf_strptr(elf, names, header->sh_name);
}

void elf_visit_imports(Elf *elf, import_visitor *visit, void *context)
{
	for (Elf_Scn *section = NULL, *table; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header, table_header;
		Elf_Data *data, *symbols;
		GElf_Rela relocation;

		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA)
			continue;
		table = elf_getscn(elf, header.sh_link);
		if (!gelf_getshdr(table, &table_header) || table_header.sh_type != SHT_DYNSYM)
			continue;
		data = elf_getdata(section, NULL);
		symbols = elf_getdata(table, NULL);
		for (int index = 0; gelf_getrela(data, index, &relocation); index++) {
			int number = (int)GELF_R_SYM(relocation.r_info);
			GElf_Sym symbol;
			const char *name =
				number && gelf_getsym(symbols, number, &symbol)
					? elf_strptr(elf, table_header.sh_link, symbol.st_name)
					: NULL;

			if (name)
				visit(name, relocation.r_offset, context);
		}
	}
}

void elf_keep_debug_sections(Elf *elf, const char *const *endings)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = elf_section_name(elf, section, &header), *const *ending =
										    endings;

		name = name ? strstr(name, "debug_") : NULL;
		while (name && *ending && strcmp(name + strlen("debug_"), *ending) != 0)
			ending++;
		if (name && !*ending) {
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(section, &header);
		}
	}
}
