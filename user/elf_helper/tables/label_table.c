/* SPDX-License-Identifier: MIT */
#include "elf_helper/tables/label_table.h"

#include "base/array.h"
#include "base/key_table.h"

#define STUB_BYTES 16

struct label_list {
	struct label {
		struct symbol_record record;
		const char *name, *suffix; /* a NULL name only ends the label before it */
	} * items;
	size_t count, capacity;
	KEYED_ARRAY(const char *) imports; /* by slot */
	bool failed;
};

static void add(struct label_list *list, uint64_t address, uint64_t size, const char *name,
		const char *suffix)
{
	struct error ignored;

	list->failed |= array_reserve(list->items, list->capacity, list->count + 1, &ignored) != 0;
	if (!list->failed)
		list->items[list->count++] =
			(struct label){ { .address = address, .size = size }, name, suffix };
}

static void note_import(const char *name, uint64_t slot, void *context)
{
	struct label_list *list = context;
	struct error ignored;
	const char **kept = keyed_array_at(&list->imports, slot, &ignored);

	list->failed |= !kept;
	if (kept)
		*kept = name;
}

/* Returns the slot of the GOT through which the instruction at `code` jumps, or 0. */
static uint64_t slot_at(const unsigned char *code, size_t bytes, uint64_t address)
{
	uint32_t words[2];

#if defined(__x86_64__)
	if (bytes < 6 || code[0] != 0xff || code[1] != 0x25) /* jmp *slot(%rip) */
		return 0;
	memcpy(words, code + 2, sizeof(words[0]));
	return address + 6 + (uint64_t)(int32_t)words[0];
#else
	if (bytes < sizeof(words) || address % 4)
		return 0;
	memcpy(words, code, sizeof(words));
	/* adrp x16, page; ldr x17, [x16, offset] */
	if ((words[0] & 0x9f00001f) != 0x90000010 || (words[1] & 0xffc003ff) != 0xf9400211)
		return 0;
	return (address & ~0xfffULL) +
	       (uint64_t)((int64_t)(int32_t)((words[0] >> 5 << 13) | (words[0] >> 29 & 3) << 11) *
			  2) +
	       (words[1] >> 10 & 0xfff) * 8ULL;
#endif
}

static void add_stubs(struct label_list *list, const GElf_Shdr *header, const Elf_Data *data)
{
	size_t size = header->sh_entsize >= 8 && header->sh_entsize <= 32 ? header->sh_entsize
									  : STUB_BYTES;

	for (size_t start = 0; data && data->d_buf && start < data->d_size; start += size) {
		uint32_t number = 0;

		for (size_t at = start; !number && at < start + size && at < data->d_size; at++)
			number = key_table_find(&list->imports.by_key,
						slot_at((const unsigned char *)data->d_buf + at,
							data->d_size - at, header->sh_addr + at));
		add(list, header->sh_addr + start, size,
		    number ? list->imports.items[number - 1] : "[plt]", number ? "@plt" : "");
	}
}

/* A label lasts until the next symbol, or the end of its section. "$x" is no name, but a mark. */
static void add_labels(struct label_list *list, Elf *elf, const GElf_Shdr *table, Elf_Data *data)
{
	GElf_Shdr header;
	GElf_Sym symbol;

	for (int index = 1; gelf_getsym(data, index, &symbol); index++) {
		const char *name = elf_strptr(elf, table->sh_link, symbol.st_name);

		if (name && name[0] && name[0] != '$' &&
		    gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &header) &&
		    (header.sh_flags & SHF_EXECINSTR) &&
		    symbol.st_value - header.sh_addr < header.sh_size)
			add(list, symbol.st_value,
			    header.sh_addr + header.sh_size - symbol.st_value,
			    symbol.st_size ? NULL : name, "");
	}
}

/* Of several labels at one address, the last is kept. */
static int compare_labels(const void *first, const void *second)
{
	const struct label *left = first, *right = second;

	if (left->record.address != right->record.address)
		return left->record.address < right->record.address ? -1 : 1;
	return !left->name || !right->name ? !left->name - !right->name
					   : strcmp(left->name, right->name);
}

static void cut_to_size(struct label_list *list)
{
	size_t kept = 0;

	if (list->count)
		qsort(list->items, list->count, sizeof(*list->items), compare_labels);
	for (size_t index = 0; index < list->count; index++) {
		struct label label = list->items[index];
		uint64_t room = index + 1 < list->count ? list->items[index + 1].record.address -
								  label.record.address
							: UINT64_MAX;

		label.record.size = room < label.record.size ? room : label.record.size;
		if (label.name && label.name[0] && label.record.size)
			list->items[kept++] = label;
	}
	list->count = kept;
}

enum answer_status label_table_write(const struct elf_file *file, FILE *out)
{
	struct label_list list = { 0 };
	struct blob_builder table = { 0 };
	GElf_Shdr header;

	elf_visit_imports(file->elf, note_import, &list);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		const char *name = elf_section_name(file->elf, section, &header);

		if (name && header.sh_type == SHT_SYMTAB)
			add_labels(&list, file->elf, &header, elf_getdata(section, NULL));
		else if (name && (strncmp(name, ".plt", 4) == 0 || strcmp(name, ".iplt") == 0))
			add_stubs(&list, &header, elf_getdata(section, NULL));
	}
	cut_to_size(&list);
	blob_add(&table, &(struct symbol_table){ .count = list.count },
		 sizeof(struct symbol_table));
	for (size_t index = 0; index < list.count; index++)
		blob_add(&table, &list.items[index].record, sizeof(struct symbol_record));
	for (size_t index = 0; index < list.count; index++) {
		blob_add(&table, list.items[index].name, strlen(list.items[index].name));
		blob_add(&table, list.items[index].suffix, strlen(list.items[index].suffix) + 1);
	}
	table.failed |= list.failed;
	keyed_array_release(&list.imports);
	free(list.items);
	return answer_from_builder(out, &table);
}
