/* SPDX-License-Identifier: MIT */
#include "elf_helper/sources/place_table.h"

#include "base/array.h"
#include "code/files/demangle.h"
#include "elf_helper/files/file_requests.h"
#include "elf_helper/sources/dwarf_index.h"

#include <dwarf.h>
#include <errno.h>
#include <malloc.h>
#include <string.h>

/* libdw keeps each table of lines that it has read. It starts afresh when it has this much more. */
#define CACHE_BYTES_MAX (128UL << 20)
#define TEXT_BYTES_MAX 4000
#define SCOPES_MAX (2 * PLACE_LEVELS_MAX)

static struct dwarf_index *files[DWARF_FILES_MAX];
static size_t file_count;
static size_t fixed_bytes; /* of the heap, which starting afresh would not free */

static size_t heap_bytes(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

enum answer_status place_table_add(int descriptor)
{
	size_t before = heap_bytes();
	struct dwarf_index *index;

	errno = 0;
	file_requests_allow(true);
	index = dwarf_index_open(descriptor);
	file_requests_allow(false);
	files[file_count++ % DWARF_FILES_MAX] = index;
	fixed_bytes += heap_bytes() - before;
	return index ? ANSWER_OK : errno == ENOMEM ? ANSWER_TOO_LARGE : ANSWER_BAD_DWARF;
}

/* One unit alone may be over the limit, so the one that has just been read counts as fixed. */
static void limit_cache(struct dwarf_index *index, uint64_t address)
{
	struct dwarf_hit hit;

	if (heap_bytes() < fixed_bytes + CACHE_BYTES_MAX)
		return;
	for (size_t each = 0; each < DWARF_FILES_MAX; each++)
		if (files[each])
			dwarf_index_shrink(files[each]);
	malloc_trim(0);
	if (dwarf_index_find(index, address, &hit))
		dwarf_getsrc_die(&hit.unit, address);
	fixed_bytes = heap_bytes();
}

/* Moves to the block or the inlined call directly inside `scope` that has the address. */
static bool enter_scope(Dwarf_Die *scope, uint64_t address)
{
	Dwarf_Die child;

	for (int more = dwarf_child(scope, &child); more == 0;
	     more = dwarf_siblingof(&child, &child))
		if (dwarf_haspc(&child, address) > 0 && dwarf_tag(&child) != DW_TAG_subprogram) {
			*scope = child;
			return true;
		}
	return false;
}

/* The plain name lacks its class and namespace, so it comes last. */
static const char *name_of(Dwarf_Die *function)
{
	static const unsigned int attributes[] = { DW_AT_linkage_name, DW_AT_MIPS_linkage_name,
						   DW_AT_name };
	Dwarf_Attribute attribute;
	const char *name = NULL;

	for (size_t index = 0; index < ARRAY_LENGTH(attributes); index++) {
		const char *other = dwarf_formstring(
			dwarf_attr_integrate(function, attributes[index], &attribute));

		if (other && (!name || demangle_is_refused(name)))
			name = other;
	}
	return name;
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned int name, Dwarf_Word otherwise)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(entry, name, &attribute), &number) == 0 ? number
										  : otherwise;
}

static void add_text(struct blob_builder *table, const char *text, char end)
{
	blob_add(table, text ? text : "", text ? strnlen(text, TEXT_BYTES_MAX) : 0);
	blob_add(table, &end, 1);
}

static void add_level(struct blob_builder *table, Dwarf_Die *unit, const char *name,
		      const char *file, uint32_t line)
{
	Dwarf_Attribute attribute;
	const char *directory = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));

	blob_add(table, &line, sizeof(line));
	add_text(table, name, '\0');
	if (file && file[0] != '/' && directory && directory[0] == '/')
		add_text(table, directory, '/');
	add_text(table, file, '\0');
}

/* An inlined call says at which line of the function around it it stands. */
static void add_levels(struct blob_builder *table, struct dwarf_hit *hit, uint64_t address)
{
	Dwarf_Line *line = dwarf_getsrc_die(&hit->unit, address);
	const char *name = hit->has_function ? name_of(&hit->function) : NULL;
	Dwarf_Files *sources = NULL;
	int number = 0, levels = 1;

	dwarf_getsrcfiles(&hit->unit, &sources, NULL);
	for (int depth = 0; hit->has_function && depth < SCOPES_MAX && levels < PLACE_LEVELS_MAX &&
			    enter_scope(&hit->function, address);
	     depth++) {
		if (dwarf_tag(&hit->function) != DW_TAG_inlined_subroutine)
			continue;
		add_level(table, &hit->unit, name,
			  dwarf_filesrc(sources,
					number_of(&hit->function, DW_AT_call_file, SIZE_MAX), NULL,
					NULL),
			  (uint32_t)number_of(&hit->function, DW_AT_call_line, 0));
		name = name_of(&hit->function);
		levels++;
	}
	dwarf_lineno(line, &number);
	add_level(table, &hit->unit, name, dwarf_linesrc(line, NULL, NULL), (uint32_t)number);
}

void place_table_answer(const struct place_request *request, FILE *out)
{
	struct dwarf_index *index = files[request->file % DWARF_FILES_MAX];
	struct blob_builder table = { 0 };
	struct dwarf_hit hit = { 0 };
	bool is_found;

	file_requests_allow(true);
	is_found = index && dwarf_index_find(index, request->address, &hit);
	blob_add(&table, &(uint8_t){ hit.lacks_split_file }, 1);
	if (is_found)
		add_levels(&table, &hit, request->address);
	if (hit.is_new_unit)
		limit_cache(index, request->address);
	file_requests_allow(false);
	if (answer_from_builder(out, &table) != ANSWER_OK)
		answer_begin(out, ANSWER_TOO_LARGE, 0);
}
