/* SPDX-License-Identifier: MIT */
#include "elf_helper/tables/dwfl_file.h"

#include <fcntl.h>

/* libdw closes the descriptor and the Elf that it is given, so it gets its own. */
static int give_file(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
		     char **path, Elf **elf)
{
	const struct elf_file *file = *context;
	int copy = fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0);

	(void)module, (void)name, (void)base, (void)path;
	*elf = copy < 0 ? NULL : elf_begin(copy, ELF_C_READ, NULL);
	return copy;
}

/* The loader finds debug files, and asks for their symbols directly. */
static int give_no_debug_file(Dwfl_Module *module, void **context, const char *name,
			      Dwarf_Addr base, const char *main_path, const char *link,
			      GElf_Word checksum, char **path)
{
	(void)module, (void)context, (void)name, (void)base, (void)main_path, (void)link;
	(void)checksum, (void)path;
	return -1;
}

/* libdw calls this for a file that claims to be unlinked, without checking it for NULL. */
static int give_no_address(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
			   const char *title, GElf_Word index, const GElf_Shdr *header,
			   Dwarf_Addr *address)
{
	(void)module, (void)context, (void)name, (void)base, (void)title, (void)index;
	(void)header, (void)address;
	return -1;
}

Dwfl *dwfl_file_begin(void)
{
	static const Dwfl_Callbacks callbacks = { .find_elf = give_file,
						  .find_debuginfo = give_no_debug_file,
						  .section_address = give_no_address };

	return dwfl_begin(&callbacks);
}

Dwfl_Module *dwfl_file_report(Dwfl *dwfl, const struct elf_file *file)
{
	const GElf_Phdr *first = file->loads, *last = first + file->load_count - 1;
	Dwfl_Module *module = dwfl_report_module(dwfl, "module", first->p_vaddr & -first->p_align,
						 last->p_vaddr + last->p_memsz);
	void **context;

	if (module && dwfl_module_info(module, &context, NULL, NULL, NULL, NULL, NULL, NULL))
		*context = (void *)file;
	return module;
}
