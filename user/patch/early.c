/* SPDX-License-Identifier: MIT */
#include "patch/early.h"

#if defined(__x86_64__)

#include "patch/modules.h"
#include "runtime/entry_points.h"

#include <gnu/libc-version.h>
#include <link.h>
#include <unistd.h>

/* A module's code lies between its start and its dynamic section. */
static const struct link_map *module_of(uintptr_t code)
{
	const struct link_map *module = _r_debug.r_map;

	while (module && (code < module->l_addr || code >= (uintptr_t)module->l_ld))
		module = module->l_next;
	return module;
}

/* The dynamic linker has made the addresses among these absolute. */
static uintptr_t own_dynamic_entry(int tag)
{
	const ElfW(Dyn) *entry = _DYNAMIC;

	while (entry->d_tag != DT_NULL && entry->d_tag != tag)
		entry++;
	return entry->d_un.d_val;
}

/*
 * A sanitizer, or a library such as fakeroot's, stands in for functions of libc, and may crash if
 * one is called before its constructor. So this looks at where each of our calls leads.
 */
static bool calls_only_libc(void)
{
	const struct link_map *libc = module_of((uintptr_t)gnu_get_libc_version),
			      *own = module_of((uintptr_t)calls_only_libc);
	const ElfW(Sym) *symbols = (const ElfW(Sym) *)own_dynamic_entry(DT_SYMTAB);
	const ElfW(Rela) *slots = (const ElfW(Rela) *)own_dynamic_entry(DT_JMPREL);
	size_t count = own_dynamic_entry(DT_PLTRELSZ) / sizeof(*slots);

	if (!libc || !own || !slots || !symbols)
		return false;
	for (const ElfW(Rela) *slot = slots; slot < slots + count; slot++)
		if (ELF64_R_TYPE(slot->r_info) == R_X86_64_JUMP_SLOT &&
		    symbols[ELF64_R_SYM(slot->r_info)].st_shndx == SHN_UNDEF &&
		    module_of(*(const uintptr_t *)(own->l_addr + slot->r_offset)) != libc)
			return false;
	return true;
}

void spanbpf_patch_early(char **environment)
{
	if (!calls_only_libc())
		return;
	/* libc's constructor will store the same. */
	if (!environ)
		environ = environment;
	spanbpf_start_runtime();
	spanbpf_start_patching();
}

#endif
