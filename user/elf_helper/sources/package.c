/* SPDX-License-Identifier: MIT */
#include "elf_helper/sources/package.h"

#include "base/array.h"
#include "elf_helper/files/elf_file.h"
#include "elf_helper/sources/unpacking.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/*
 * The index of the units starts with this. Then come a 64-bit id for each slot, and these tables of
 * 32-bit words: each slot's row, from 1; each column's kind of section; a row of offsets for each
 * unit; and a row of sizes for each.
 */
struct index_header {
	uint32_t version, columns, units, slots;
};

#define COLUMNS_MAX 16
#define KIND_RANGES 8 /* in version 5; in GNU's version 2 this is the kind of macros */

/* The sections that each unit has a part of, by their kind. */
static const char *const divided[] = {
	[1] = ".debug_info.dwo",
	[3] = ".debug_abbrev.dwo",
	[4] = ".debug_line.dwo",
	[6] = ".debug_str_offsets.dwo",
	[KIND_RANGES] = ".debug_rnglists.dwo",
};
static const char *const needed[] = { "info.dwo",     "abbrev.dwo", "line.dwo", "str_offsets.dwo",
				      "rnglists.dwo", "str.dwo",    "cu_index", NULL };

struct section {
	off_t position; /* of its header in the file; 0 if there is no such section */
	GElf_Shdr header;
};

struct package {
	int copy;
	struct section sections[ARRAY_LENGTH(divided)];
	struct index_header *index;
};

static struct section find_section(Elf *elf, const char *wanted)
{
	struct section found = { 0 };
	GElf_Ehdr start;

	for (Elf_Scn *section = NULL; wanted && (section = elf_nextscn(elf, section));) {
		const char *name = elf_section_name(elf, section, &found.header);

		if (!name || strcmp(name, wanted) != 0 || !gelf_getehdr(elf, &start))
			continue;
		found.position =
			(off_t)(start.e_shoff + elf_ndxscn(section) * sizeof(found.header));
		break;
	}
	return found;
}

static bool write_header(const struct package *package, const struct section *section)
{
	return lseek(package->copy, section->position, SEEK_SET) == section->position &&
	       write(package->copy, &section->header, sizeof(section->header)) ==
		       sizeof(section->header);
}

/* It also takes the index's name away, because libdw tells a .dwo file by the names of its
 * sections. */
static bool read_index(struct package *package, struct section section)
{
	size_t bytes = section.position ? section.header.sh_size : 0;
	struct index_header *index = package->index =
		bytes >= sizeof(*index) ? malloc(bytes) : NULL;

	section.header.sh_name = 0;
	return index &&
	       pread(package->copy, index, bytes, (off_t)section.header.sh_offset) ==
		       (ssize_t)bytes &&
	       index->columns <= COLUMNS_MAX &&
	       sizeof(*index) + 12ULL * index->slots +
			       4 * (2ULL * index->units + 1) * index->columns <=
		       bytes &&
	       write_header(package, &section);
}

struct package *package_open(void)
{
	int original = open(PACKAGE_PATH, O_RDONLY | O_CLOEXEC);
	int copy = original < 0 ? -1 : unpack_sections(original, needed);
	struct package *package = copy < 0 ? NULL : calloc(1, sizeof(*package));
	Elf *elf = package ? elf_begin(copy, ELF_C_READ, NULL) : NULL;
	bool works = elf;

	if (works) {
		package->copy = copy;
		for (size_t kind = 0; kind < ARRAY_LENGTH(divided); kind++)
			package->sections[kind] = find_section(elf, divided[kind]);
		works = read_index(package, find_section(elf, ".debug_cu_index"));
	}
	elf_end(elf);
	if (original >= 0)
		close(original);
	if (works)
		return package;
	if (copy >= 0)
		close(copy);
	free(package ? package->index : NULL);
	free(package);
	return NULL;
}

static bool show_row(const struct package *package, const uint32_t *kinds, size_t row)
{
	const struct index_header *index = package->index;
	const uint32_t *offsets = kinds + row * index->columns;
	const uint32_t *sizes = offsets + (size_t)index->units * index->columns;

	for (uint32_t column = 0; column < index->columns; column++) {
		uint32_t kind = kinds[column];
		struct section part = kind < ARRAY_LENGTH(divided) ? package->sections[kind]
								   : (struct section){ 0 };

		if (!part.position || (kind == KIND_RANGES && index->version < 5))
			continue;
		if ((uint64_t)offsets[column] + sizes[column] > part.header.sh_size)
			return false;
		part.header.sh_offset += offsets[column];
		part.header.sh_size = sizes[column];
		if (!write_header(package, &part))
			return false;
	}
	return true;
}

int package_show_unit(const struct package *package, uint64_t unit_id)
{
	const struct index_header *index = package->index;
	const uint64_t *ids = (const uint64_t *)(index + 1);
	const uint32_t *rows = (const uint32_t *)(ids + index->slots);

	for (uint32_t slot = 0; slot < index->slots; slot++)
		if (ids[slot] == unit_id && rows[slot] - 1 < index->units)
			return show_row(package, rows + index->slots, rows[slot]) ? package->copy
										  : -1;
	return -1;
}
