/* SPDX-License-Identifier: MIT */
#include "elf_helper/sources/dwarf_index.h"

#include "base/array.h"
#include "elf_helper/files/file_requests.h"
#include "elf_helper/sources/package.h"
#include "elf_helper/sources/unpacking.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define NESTING_MAX 200
/* A fault may map 2 MiB of a file at once. Pages are given back after this many steps. */
#define UNITS_A_RELEASE 16
#define ENTRIES_A_RELEASE 500000
#define LOOKUPS_A_RELEASE 64

struct range_list {
	struct code_range {
		uint64_t start, end;
		uint64_t reach; /* the highest end of this range and those before it */
		size_t owner;	/* a unit's index, or a function's offset */
	} * items;
	size_t count, capacity;
};

struct unit {
	Dwarf_Die entry;
	Dwarf *home; /* of its functions, which may be a .dwo file; NULL until they are listed */
	struct range_list functions;
	bool lacks_split_file;
};

struct dwarf_index {
	Elf *elf, *shared_elf; /* dwz moves what several files have in common to a shared file */
	Dwarf *dwarf, *shared;
	struct package *package; /* or NULL */
	bool is_split;
	struct unit *units;
	size_t unit_count, unit_capacity;
	struct range_list ranges;
	size_t entries, lookups;
};

static const char *const needed[] = { "info",	  "abbrev", "str",    "str_offsets", "line",
				      "line_str", "addr",   "ranges", "rnglists",    NULL };

/* The helper dies if a mapped file is cut short, and the loader then does without its lines. */
static Elf *map_file(int descriptor)
{
	Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);

	elf_keep_debug_sections(elf, needed);
	return elf;
}

static void release_pages(Elf *elf)
{
	size_t bytes = 0;
	char *start = elf_rawfile(elf, &bytes);

	/* libelf reads a file into the heap if it cannot map it, and malloc's blocks are not
	 * aligned. */
	if (start && (uintptr_t)start % (uintptr_t)getpagesize() == 0)
		madvise(start, bytes, MADV_DONTNEED);
}

static Elf *open_if_build(const char *path, const void *build_id, ssize_t length)
{
	int descriptor = open(path, O_RDONLY | O_CLOEXEC);
	const void *own_id;
	Elf *elf;

	if (descriptor < 0)
		return NULL;
	descriptor = unpack_if_needed(descriptor, needed);
	elf = map_file(descriptor);
	if (elf && dwelf_elf_gnu_build_id(elf, &own_id) == length &&
	    memcmp(own_id, build_id, (size_t)length) == 0)
		return elf;
	elf_end(elf);
	close(descriptor);
	return NULL;
}

static Elf *open_shared_file(Dwarf *dwarf)
{
	const char *name;
	const void *build_id;
	ssize_t length = dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &build_id);
	char path[PATH_MAX];
	Elf *elf;
	int at;

	if (length <= 0 || length > BUILD_ID_BYTES_MAX)
		return NULL;
	snprintf(path, sizeof(path), "%s%s", name[0] == '/' ? "" : BESIDE_DWARF, name);
	elf = open_if_build(path, build_id, length);
	at = sprintf(path, BUILD_ID_DIRECTORY);
	for (ssize_t index = 0; index < length; index++)
		at += sprintf(path + at, "%02x%s", ((const unsigned char *)build_id)[index],
			      index ? "" : "/");
	sprintf(path + at, ".debug");
	return elf ? elf : open_if_build(path, build_id, length);
}

/* A linker moves the ranges of code that it has discarded to 0, to 1 or to the very top. */
static void add_ranges(struct range_list *list, Dwarf_Die *entry, size_t owner)
{
	Dwarf_Addr base, start, end;
	struct error ignored; /* those addresses then have no lines */

	for (ptrdiff_t next = 0; (next = dwarf_ranges(entry, next, &base, &start, &end)) > 0;)
		if (start > 1 && start < end &&
		    array_reserve(list->items, list->capacity, list->count + 1, &ignored) == 0)
			list->items[list->count++] = (struct code_range){ start, end, 0, owner };
}

/* Of ranges that start together, the first in the file comes last, and so is found first. */
static int compare_ranges(const void *first, const void *second)
{
	const struct code_range *left = first, *right = second;

	if (left->start != right->start)
		return left->start < right->start ? -1 : 1;
	return (left->owner < right->owner) - (left->owner > right->owner);
}

static void sort_ranges(struct range_list *list)
{
	uint64_t reach = 0;

	if (list->count)
		qsort(list->items, list->count, sizeof(*list->items), compare_ranges);
	for (size_t index = 0; index < list->count; index++)
		reach = list->items[index].reach =
			list->items[index].end > reach ? list->items[index].end : reach;
}

static const struct code_range *find_range(const struct range_list *list, uint64_t address)
{
	size_t low = 0, high = list->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (list->items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low && list->items[low - 1].reach > address; low--)
		if (list->items[low - 1].end > address)
			return &list->items[low - 1];
	return NULL;
}

/* clang writes no .debug_aranges, so each unit is asked for its own ranges. */
static bool list_units(struct dwarf_index *index)
{
	struct error ignored;
	Dwarf_CU *unit = NULL;
	Dwarf_Die entry;
	uint8_t type;

	index->dwarf = dwarf_begin_elf(index->elf, DWARF_C_READ, NULL);
	if (!index->dwarf)
		return false;
	if (!index->shared_elf)
		index->shared_elf = open_shared_file(index->dwarf);
	index->shared = dwarf_begin_elf(index->shared_elf, DWARF_C_READ, NULL);
	if (index->shared)
		dwarf_setalt(index->dwarf, index->shared);
	while (dwarf_get_units(index->dwarf, unit, &unit, NULL, &type, &entry, NULL) == 0 &&
	       array_reserve(index->units, index->unit_capacity, index->unit_count + 1, &ignored) ==
		       0) {
		add_ranges(&index->ranges, &entry, index->unit_count);
		index->is_split |= type == DW_UT_skeleton;
		index->units[index->unit_count++] = (struct unit){ .entry = entry };
		if (index->unit_count % UNITS_A_RELEASE == 0)
			release_pages(index->elf);
	}
	sort_ranges(&index->ranges);
	return true;
}

struct dwarf_index *dwarf_index_open(int descriptor)
{
	struct dwarf_index *index = calloc(1, sizeof(*index));

	elf_version(EV_CURRENT);
	descriptor = unpack_if_needed(descriptor, needed);
	if (index)
		index->elf = map_file(descriptor);
	if (index && list_units(index)) {
		index->package = index->is_split ? package_open() : NULL;
		return index;
	}
	elf_end(index ? index->elf : NULL);
	close(descriptor);
	free(index);
	return NULL;
}

void dwarf_index_shrink(struct dwarf_index *index)
{
	while (index->unit_count)
		free(index->units[--index->unit_count].functions.items);
	index->ranges.count = 0;
	dwarf_end(index->dwarf);
	dwarf_end(index->shared);
	index->dwarf = index->shared = NULL;
}

/* A function may be defined inside a namespace, a class, or another function. */
/* NOLINTNEXTLINE(misc-no-recursion): NESTING_MAX bounds it */
static void list_functions(struct dwarf_index *index, struct unit *unit, Dwarf_Die *parent,
			   int depth)
{
	Dwarf_Die entry;

	for (int more = depth < NESTING_MAX ? dwarf_child(parent, &entry) : 1; more == 0;
	     more = dwarf_siblingof(&entry, &entry)) {
		int tag = dwarf_tag(&entry);

		if (++index->entries % ENTRIES_A_RELEASE == 0)
			release_pages(dwarf_getelf(unit->home));
		if (tag == DW_TAG_subprogram)
			add_ranges(&unit->functions, &entry, dwarf_dieoffset(&entry));
		if (tag != DW_TAG_enumeration_type && tag != DW_TAG_inlined_subroutine &&
		    !(tag == DW_TAG_subprogram && dwarf_hasattr(&entry, DW_AT_declaration)))
			list_functions(index, unit, &entry, depth + 1);
	}
}

static void read_unit(struct dwarf_index *index, struct unit *unit)
{
	Dwarf_Die split = { 0 }, *root = &unit->entry;
	uint8_t type = 0;
	uint64_t id = 0;

	dwarf_cu_info(unit->entry.cu, NULL, &type, NULL, NULL, &id, NULL, NULL);
	if (type == DW_UT_skeleton) {
		file_requests_stand_in(index->package ? package_show_unit(index->package, id) : -1);
		dwarf_cu_info(unit->entry.cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
		file_requests_stand_in(-1);
		unit->lacks_split_file = !split.cu;
		root = split.cu ? &split : root;
	}
	unit->home = dwarf_cu_getdwarf(root->cu);
	list_functions(index, unit, root, 0);
	sort_ranges(&unit->functions);
	release_pages(dwarf_getelf(unit->home));
}

bool dwarf_index_find(struct dwarf_index *index, uint64_t address, struct dwarf_hit *hit)
{
	const struct code_range *range =
		index->dwarf || list_units(index) ? find_range(&index->ranges, address) : NULL;
	struct unit *unit = range ? &index->units[range->owner] : NULL;

	if (!unit)
		return false;
	*hit = (struct dwarf_hit){ .unit = unit->entry, .is_new_unit = !unit->home };
	if (hit->is_new_unit)
		read_unit(index, unit);
	hit->lacks_split_file = unit->lacks_split_file;
	if (++index->lookups % LOOKUPS_A_RELEASE == 0) {
		release_pages(index->elf);
		release_pages(index->shared_elf);
	}
	range = find_range(&unit->functions, address);
	hit->has_function = range && dwarf_offdie(unit->home, range->owner, &hit->function);
	return true;
}
