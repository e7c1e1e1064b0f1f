/* SPDX-License-Identifier: MIT */
#include "elf_helper/tables/symbol_table.h"

#include "base/array.h"
#include "elf_helper/tables/dwfl_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct named_record {
	struct symbol_record record;
	const char *name; /* libdw owns it */
};

struct symbol_list {
	struct named_record *items;
	size_t count, capacity;
	size_t name_bytes; /* with their NULs */
	bool is_stripped;
};

/*
 * Orders by address. Of several names for one address, the best known comes first: one that is not
 * indirect, then a global one, then the one with the fewest leading underscores, then the shortest.
 */
static int compare_symbols(const void *first, const void *second)
{
	const struct named_record *left = first, *right = second;
	size_t left_rank = strspn(left->name, "_"), right_rank = strspn(right->name, "_");

	if (left->record.address != right->record.address)
		return left->record.address < right->record.address ? -1 : 1;
	if (left->record.is_indirect != right->record.is_indirect)
		return left->record.is_indirect ? 1 : -1;
	if (left->record.is_global != right->record.is_global)
		return left->record.is_global ? -1 : 1;
	if (left_rank == right_rank) {
		left_rank = strcspn(left->name, "@");
		right_rank = strcspn(right->name, "@");
	}
	return left_rank != right_rank ? (left_rank < right_rank ? -1 : 1)
				       : strcmp(left->name, right->name);
}

/* The size of the dynamic string table, for a file that has no section headers. */
static size_t dynamic_names_bytes(Elf *elf)
{
	size_t bytes = SIZE_MAX;
	GElf_Phdr segment;
	GElf_Dyn entry;

	for (int index = 0; gelf_getphdr(elf, index, &segment); index++) {
		Elf_Data *data = segment.p_type != PT_DYNAMIC
					 ? NULL
					 : elf_getdata_rawchunk(elf, (int64_t)segment.p_offset,
								segment.p_filesz, ELF_T_DYN);

		for (int entry_index = 0; data && gelf_getdyn(data, entry_index, &entry);
		     entry_index++)
			if (entry.d_tag == DT_STRSZ && entry.d_un.d_val < bytes)
				bytes = entry.d_un.d_val;
	}
	return bytes == SIZE_MAX ? 0 : bytes;
}

static size_t names_bytes(Elf *elf, const char *names)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const Elf_Data *data =
			gelf_getshdr(section, &header) && header.sh_type == SHT_STRTAB
				? elf_getdata(section, NULL)
				: NULL;

		if (data && data->d_buf == names)
			return data->d_size;
	}
	return dynamic_names_bytes(elf);
}

struct name_table {
	const char *start;
	size_t bytes;
};

/* libdw checks only that a name starts inside its table. `table` caches the last table seen. */
static bool ends_in_table(struct name_table *table, Elf *elf, const char *name, size_t offset)
{
	if (table->start != name - offset)
		*table = (struct name_table){ name - offset, names_bytes(elf, name - offset) };
	return offset < table->bytes && memchr(name, '\0', table->bytes - offset);
}

static bool is_wanted(const GElf_Sym *entry, bool of_variables)
{
	int type = GELF_ST_TYPE(entry->st_info);

	return of_variables ? type == STT_OBJECT : type == STT_FUNC || type == STT_GNU_IFUNC;
}

static bool list_symbols(struct symbol_list *list, Dwfl_Module *module, bool of_variables)
{
	int count = dwfl_module_getsymtab(module);
	struct name_table table = { 0 };
	struct error ignored;

	if (errno == ENOMEM)
		return false;
	for (int index = 1; index < count; index++) {
		GElf_Addr address;
		GElf_Word section;
		GElf_Sym entry;
		Elf *elf;
		const char *name = dwfl_module_getsym_info(module, index, &entry, &address,
							   &section, &elf, NULL);
		bool is_global;

		if (!name || !name[0] || !is_wanted(&entry, of_variables) || section == SHN_UNDEF ||
		    !ends_in_table(&table, elf, name, entry.st_name))
			continue;
		is_global = GELF_ST_BIND(entry.st_info) != STB_LOCAL;
		list->is_stripped &= is_global;
		if (!entry.st_size)
			continue;
		if (array_reserve(list->items, list->capacity, list->count + 1, &ignored))
			return false;
		list->items[list->count++] =
			(struct named_record){ { address, entry.st_size, is_global,
						 GELF_ST_TYPE(entry.st_info) == STT_GNU_IFUNC },
					       name };
		list->name_bytes += strlen(name) + 1;
	}
	if (list->count)
		qsort(list->items, list->count, sizeof(*list->items), compare_symbols);
	return true;
}

/* The names go straight from libdw to the socket, so the helper never holds them twice. */
static void write_symbols(const struct symbol_list *list, FILE *out)
{
	struct symbol_table table = { list->count, list->is_stripped };

	answer_begin(out, ANSWER_OK,
		     sizeof(table) + list->count * sizeof(struct symbol_record) + list->name_bytes);
	fwrite(&table, sizeof(table), 1, out);
	for (size_t index = 0; index < list->count; index++)
		fwrite(&list->items[index].record, sizeof(struct symbol_record), 1, out);
	for (size_t index = 0; index < list->count; index++)
		fwrite(list->items[index].name, 1, strlen(list->items[index].name) + 1, out);
}

static enum answer_status write_table(const struct elf_file *file, bool of_variables, FILE *out)
{
	struct symbol_list list = { .is_stripped = true };
	Dwfl *dwfl = dwfl_file_begin();
	Dwfl_Module *module = dwfl ? dwfl_file_report(dwfl, file) : NULL;
	bool fits;

	errno = 0;
	fits = module && dwfl_report_end(dwfl, NULL, NULL) == 0 &&
	       list_symbols(&list, module, of_variables);
	if (fits)
		write_symbols(&list, out);
	free(list.items);
	dwfl_end(dwfl);
	return fits ? ANSWER_OK : ANSWER_TOO_LARGE;
}

enum answer_status symbol_table_write(const struct elf_file *file, FILE *out)
{
	return write_table(file, false, out);
}

enum answer_status variable_table_write(const struct elf_file *file, FILE *out)
{
	return write_table(file, true, out);
}
