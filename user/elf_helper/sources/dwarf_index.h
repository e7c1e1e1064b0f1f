/* SPDX-License-Identifier: MIT */
/*
 * Leads from an address to its compilation unit and its function. A file can have gigabytes of
 * DWARF, so it is mapped, a unit is read only when an address falls in it, and pages that have been
 * read are given back.
 */
#ifndef SPANBPF_ELF_HELPER_SOURCES_DWARF_INDEX_H
#define SPANBPF_ELF_HELPER_SOURCES_DWARF_INDEX_H

#include "elf_helper/files/elf_file.h"

#include <elfutils/libdw.h>

struct dwarf_index;

/* Takes over the descriptor. Returns NULL if the file has no DWARF that can be read. */
struct dwarf_index *dwarf_index_open(int descriptor);
/* Frees what libdw has cached. It is read again when it is needed. */
void dwarf_index_shrink(struct dwarf_index *index);

struct dwarf_hit {
	Dwarf_Die unit; /* the one with the table of lines */
	Dwarf_Die function;
	bool has_function;
	bool is_new_unit;
	bool lacks_split_file; /* so the unit has lines, but no functions */
};

/* Returns false if no unit has the address. The entries last until dwarf_index_shrink. */
bool dwarf_index_find(struct dwarf_index *index, uint64_t address, struct dwarf_hit *hit);

#endif
