/* SPDX-License-Identifier: MIT */
#include "elf_helper/stacks/code_map.h"

#include <errno.h>
#include <malloc.h>
#include <unistd.h>

/* libdw makes room for every register up to the highest that a table names, and rules are kept. */
#define RULES_BYTES_MAX 65536
#define FACTS_MAX 65536
/* When memory runs out, the rows are freed if they take more than this. */
#define CACHE_BYTES_MAX (64UL << 20)

struct mapped_file {
	struct mapped_file *next;
	struct elf_file file, debug_file; /* the second has no `elf` if there is none */
	uint64_t bias;
	bool tried_loaded_table, tried_debug_table;
	Dwarf_CFI *loaded_table; /* .eh_frame */
	Dwarf *dwarf;		 /* for .debug_frame */
};

void code_map_add(struct code_map *map, int descriptor, uint64_t bias)
{
	struct mapped_file *added = calloc(1, sizeof(*added));

	if (!added || elf_file_open(&added->file, descriptor) != ANSWER_OK) {
		free(added);
		close(descriptor);
		return;
	}
	added->bias = bias;
	added->next = map->files;
	map->files = added;
}

void code_map_add_debug_file(struct code_map *map, int descriptor)
{
	if (!map->files || map->files->debug_file.elf ||
	    elf_file_open(&map->files->debug_file, descriptor) != ANSWER_OK)
		close(descriptor);
}

static void forget_facts(struct code_map *map)
{
	for (size_t index = 0; index < map->facts.count; index++)
		free(map->facts.items[index].rules);
	keyed_array_release(&map->facts);
}

static void close_file(struct elf_file *file)
{
	if (file->elf)
		close(file->descriptor);
	elf_file_close(file);
}

void code_map_clear(struct code_map *map)
{
	forget_facts(map);
	while (map->files) {
		struct mapped_file *first = map->files;

		map->files = first->next;
		dwarf_cfi_end(first->loaded_table);
		dwarf_end(first->dwarf);
		close_file(&first->file);
		close_file(&first->debug_file);
		free(first);
	}
}

void code_map_trim(struct code_map *map, bool is_short_of_memory)
{
	struct mallinfo2 heap = is_short_of_memory ? mallinfo2() : (struct mallinfo2){ 0 };

	if (map->facts.count > FACTS_MAX || heap.uordblks + heap.hblkhd > CACHE_BYTES_MAX)
		forget_facts(map);
}

static struct mapped_file *find_file(const struct code_map *map, uint64_t address, uint64_t *offset)
{
	for (struct mapped_file *each = map->files; each; each = each->next)
		for (const GElf_Phdr *load = each->file.loads;
		     load < each->file.loads + each->file.load_count; load++)
			if ((load->p_flags & PF_X) &&
			    address - each->bias - load->p_vaddr <= load->p_filesz) {
				*offset = address - each->bias - load->p_vaddr + load->p_offset;
				return each;
			}
	return NULL;
}

/* An address in no file is not remembered, as its file may be added later. */
static struct code_facts *facts_at(struct code_map *map, uint64_t address)
{
	uint32_t number = key_table_find(&map->facts.by_key, address);
	const struct mapped_file *file;
	struct code_facts *facts;
	struct error ignored;
	uint64_t offset;

	if (number)
		return &map->facts.items[number - 1];
	file = find_file(map, address, &offset);
	facts = file ? keyed_array_at(&map->facts, address, &ignored) : NULL;
	if (facts)
		facts->is_code = pread(file->file.descriptor, facts->bytes, sizeof(facts->bytes),
				       (off_t)(offset - CODE_BEFORE)) > 0;
	return facts;
}

bool code_map_read(struct code_map *map, uint64_t address,
		   unsigned char bytes[CODE_BEFORE + CODE_AFTER])
{
	const struct code_facts *facts = facts_at(map, address);

	if (facts)
		memcpy(bytes, facts->bytes, sizeof(facts->bytes));
	return facts && facts->is_code;
}

static Dwarf_Frame *find_rules(struct mapped_file *file, uint64_t address)
{
	Elf *debug_elf = file->debug_file.elf ? file->debug_file.elf : file->file.elf;
	Dwarf_Frame *rules;

	if (!file->tried_loaded_table)
		file->loaded_table = dwarf_getcfi_elf(file->file.elf);
	file->tried_loaded_table = true;
	if (dwarf_cfi_addrframe(file->loaded_table, address, &rules) == 0)
		return rules;
	if (!file->tried_debug_table) {
		elf_keep_debug_sections(debug_elf, (const char *[]){ "frame", NULL });
		file->dwarf = dwarf_begin_elf(debug_elf, DWARF_C_READ, NULL);
	}
	file->tried_debug_table = true;
	return dwarf_cfi_addrframe(dwarf_getcfi(file->dwarf), address, &rules) == 0 ? rules : NULL;
}

Dwarf_Frame *code_map_rules(struct code_map *map, uint64_t address)
{
	struct code_facts *facts = facts_at(map, address);
	struct mapped_file *file;
	uint64_t offset;

	if (facts && !facts->has_rules && (file = find_file(map, address, &offset))) {
		errno = 0;
		facts->rules = find_rules(file, address - file->bias);
		facts->has_rules = true;
		facts->are_rules_too_large =
			facts->rules ? malloc_usable_size(facts->rules) > RULES_BYTES_MAX
				     : errno == ENOMEM;
		if (facts->are_rules_too_large) {
			free(facts->rules);
			facts->rules = NULL;
		}
	}
	errno = facts && facts->are_rules_too_large ? ENOMEM : 0;
	return facts ? facts->rules : NULL;
}

/* A label inside a function, which is local and has no type, is not the function's start. */
static void search_symbols(Elf *elf, uint64_t address, GElf_Sym *best)
{
	GElf_Shdr header;
	GElf_Sym symbol;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		Elf_Data *data = gelf_getshdr(section, &header) && (header.sh_type == SHT_SYMTAB ||
								    header.sh_type == SHT_DYNSYM)
					 ? elf_getdata(section, NULL)
					 : NULL;

		for (int index = 1; gelf_getsym(data, index, &symbol); index++)
			if ((GELF_ST_TYPE(symbol.st_info) == STT_FUNC ||
			     symbol.st_info == GELF_ST_INFO(STB_GLOBAL, STT_NOTYPE)) &&
			    symbol.st_shndx != SHN_UNDEF && symbol.st_value <= address &&
			    symbol.st_value > best->st_value)
				*best = symbol;
	}
}

uint64_t code_map_function_start(struct code_map *map, uint64_t address)
{
	struct code_facts *facts = facts_at(map, address);
	const struct mapped_file *file;
	GElf_Sym best = { 0 };
	uint64_t offset;

	if (facts && !facts->has_start && (file = find_file(map, address, &offset))) {
		search_symbols(file->debug_file.elf ? file->debug_file.elf : file->file.elf,
			       address - file->bias, &best);
		if (best.st_value &&
		    (!best.st_size || address - file->bias - best.st_value < best.st_size))
			facts->function_start = best.st_value + file->bias;
		facts->has_start = true;
	}
	return facts ? facts->function_start : 0;
}
