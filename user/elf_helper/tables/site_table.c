/* SPDX-License-Identifier: MIT */
/*
 * A site is an ordinary static variable that starts with a magic word, and the search is for that
 * word. So a site survives stripping, LTO and --gc-sections. It also needs no section of its own,
 * which gcc would refuse in a template.
 */
#include "elf_helper/tables/site_table.h"

#include "base/array.h"

#include <errno.h>
#include <spanbpf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHUNK_WORDS 8192
#define TEXT_BYTES_MAX 4096

/* A pointer that the dynamic linker would fill in. */
struct pointer {
	uint64_t address, target;
};

struct scan {
	const struct elf_file *file;
	struct blob_builder table;
	/* Sorted by address. They are read only once a site has been found. */
	struct pointer *pointers;
	size_t pointer_count, pointer_capacity;
	bool relocations_read;
};

static int compare_addresses(const void *first, const void *second)
{
	const struct pointer *left = first, *right = second;

	return (left->address > right->address) - (left->address < right->address);
}

/* This function and those that call it return false if memory runs out. */
static bool read_relocation_section(struct scan *scan, Elf_Scn *section, const GElf_Shdr *header)
{
	Elf_Data *data = elf_getdata(section, NULL);
	Elf_Data *symbols = elf_getdata(elf_getscn(scan->file->elf, header->sh_link), NULL);
	GElf_Rela relocation;
	struct error ignored;

	for (int index = 0; gelf_getrela(data, index, &relocation); index++) {
		GElf_Sym symbol = { 0 };

		if (GELF_R_SYM(relocation.r_info))
			gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol);
		if (array_reserve(scan->pointers, scan->pointer_capacity, scan->pointer_count + 1,
				  &ignored))
			return false;
		scan->pointers[scan->pointer_count++] =
			(struct pointer){ relocation.r_offset,
					  symbol.st_value + (uint64_t)relocation.r_addend };
	}
	return errno != ENOMEM;
}

static bool read_relocations(struct scan *scan)
{
	GElf_Shdr header;

	scan->relocations_read = true;
	errno = 0;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(scan->file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
		    (header.sh_flags & SHF_ALLOC) &&
		    !read_relocation_section(scan, section, &header))
			return false;
	if (scan->pointer_count)
		qsort(scan->pointers, scan->pointer_count, sizeof(struct pointer),
		      compare_addresses);
	return true;
}

/*
 * Reads the string that the pointer at `pointer_address` leads to. A relocation comes before the
 * value that is stored in the file, because some linkers store 0.
 */
static bool read_text(const struct scan *scan, uint64_t pointer_address, const char *stored,
		      char text[TEXT_BYTES_MAX])
{
	const struct pointer *pointer =
		!scan->pointer_count
			? NULL
			: bsearch(&(struct pointer){ .address = pointer_address }, scan->pointers,
				  scan->pointer_count, sizeof(struct pointer), compare_addresses);
	uint64_t address = pointer ? pointer->target : (uintptr_t)stored;
	uint64_t offset;
	ssize_t length;

	if (!address || !elf_file_offset(scan->file, address, &offset))
		return false;
	length = pread(scan->file->descriptor, text, TEXT_BYTES_MAX - 1, (off_t)offset);
	text[length > 0 ? length : 0] = '\0';
	return length > 0;
}

static bool add_site(struct scan *scan, uint64_t address, uint64_t offset)
{
	char name[TEXT_BYTES_MAX], file[TEXT_BYTES_MAX];
	struct spanbpf_site stored;

	if (!scan->relocations_read && !read_relocations(scan))
		return false;
	if (pread(scan->file->descriptor, &stored, sizeof(stored), (off_t)offset) !=
		    sizeof(stored) ||
	    stored.name_hash ||
	    !read_text(scan, address + offsetof(struct spanbpf_site, name), stored.name, name) ||
	    !read_text(scan, address + offsetof(struct spanbpf_site, file), stored.file, file))
		return true;
	blob_add(&scan->table, &(uint32_t){ stored.line }, sizeof(uint32_t));
	blob_add(&scan->table, name, strlen(name) + 1);
	blob_add(&scan->table, file, strlen(file) + 1);
	return !scan->table.failed;
}

static bool scan_segment(struct scan *scan, const GElf_Phdr *load)
{
	uint64_t words[CHUNK_WORDS];

	for (uint64_t done = -load->p_vaddr % sizeof(words[0]); done < load->p_filesz;
	     done += sizeof(words)) {
		ssize_t bytes = pread(scan->file->descriptor, words, sizeof(words),
				      (off_t)(load->p_offset + done));

		if (bytes <= 0)
			break;
		for (size_t word = 0; word < (size_t)bytes / sizeof(words[0]); word++) {
			uint64_t within = done + word * sizeof(words[0]);

			if (words[word] == SPANBPF_SITE_MAGIC && within < load->p_filesz &&
			    !add_site(scan, load->p_vaddr + within, load->p_offset + within))
				return false;
		}
	}
	return true;
}

enum answer_status site_table_write(const struct elf_file *file, FILE *out)
{
	struct scan scan = { .file = file };

	for (size_t index = 0; !scan.table.failed && index < file->load_count; index++)
		if ((file->loads[index].p_flags & PF_W) &&
		    !scan_segment(&scan, &file->loads[index]))
			scan.table.failed = true;
	free(scan.pointers);
	return answer_from_builder(out, &scan.table);
}
