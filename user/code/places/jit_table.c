/* SPDX-License-Identifier: MIT */
#include "code/places/jit_table.h"

#include "base/array.h"

#include <ctype.h>
#include <spanbpf/key.h>
#include <stdbool.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define JIT_LINE_BYTES 560
#define SHIFT_MAX 40
/* A search tries this many functions of a cell, from the newest. */
#define TRIES_MAX 64

/*
 * For each power of two, the addresses are cut into cells of that size. A function is listed in the
 * cell where it starts, of the least size that it fits in. So it reaches at most into the next.
 */
struct jit_function {
	uint64_t start, size;
	uint32_t name;	/* an offset in `names` */
	uint32_t older; /* the one before it in its cell, plus 1 */
};

static bool take_number(char **text, uint64_t *number)
{
	*text += strspn(*text, " \t");
	if (!isxdigit((unsigned char)**text))
		return false;
	*number = strtoull(*text, text, 16);
	return isblank((unsigned char)**text);
}

static int add_function(struct jit_table *table, uint64_t start, uint64_t size, const char *name,
			struct error *error)
{
	uint64_t shift = 64 - (uint64_t)__builtin_clzll(size);
	uint32_t *cell = keyed_array_at(&table->cells, path_key(shift, start >> shift), error);
	size_t bytes = strlen(name) + 1;

	if (!cell || array_reserve(table->functions, table->capacity, table->count + 1, error) ||
	    array_reserve(table->names, table->name_capacity, table->name_bytes + bytes, error))
		return -1;
	table->functions[table->count++] =
		(struct jit_function){ start, size, (uint32_t)table->name_bytes, *cell };
	*cell = (uint32_t)table->count;
	table->shifts |= 1ULL << shift;
	memcpy(table->names + table->name_bytes, name, bytes);
	table->name_bytes += bytes;
	return 0;
}

int jit_table_add_line(struct jit_table *table, const char *line, size_t length,
		       struct error *error)
{
	char copy[JIT_LINE_BYTES], *text = copy;
	uint64_t start, size;

	table->lines++;
	length = length < sizeof(copy) ? length : sizeof(copy) - 1;
	while (length && isspace((unsigned char)line[length - 1]))
		length--;
	memcpy(copy, line, length);
	copy[length] = '\0';
	text += strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) ? 0
									: strlen(BYTE_ORDER_MARK);
	if (text == copy + length)
		return 0;
	if (take_number(&text, &start) && take_number(&text, &size) && size >> SHIFT_MAX == 0 &&
	    text[strspn(text, " \t")])
		return size ? add_function(table, start, size, text + strspn(text, " \t"), error)
			    : 0;
	table->first_bad_line = table->first_bad_line ? table->first_bad_line : table->lines;
	return 0;
}

/* Returns the newer of `newest` and the cell's newest function that has the address. */
static uint32_t search_cell(const struct jit_table *table, uint64_t key, uint64_t address,
			    uint32_t newest)
{
	uint32_t cell = key_table_find(&table->cells.by_key, key);
	uint32_t number = cell ? table->cells.items[cell - 1] : 0;

	for (int tries = 0; number > newest && tries < TRIES_MAX; tries++) {
		const struct jit_function *function = &table->functions[number - 1];

		if (address - function->start < function->size)
			return number;
		number = function->older;
	}
	return newest;
}

const char *jit_table_find(const struct jit_table *table, uint64_t address)
{
	uint32_t newest = 0;

	for (uint64_t left = table->shifts; left; left &= left - 1) {
		uint64_t shift = (uint64_t)__builtin_ctzll(left);

		newest = search_cell(table, path_key(shift, address >> shift), address, newest);
		newest = search_cell(table, path_key(shift, (address >> shift) - 1), address,
				     newest);
	}
	return newest ? table->names + table->functions[newest - 1].name : NULL;
}

void jit_table_release(struct jit_table *table)
{
	free(table->functions);
	free(table->names);
	keyed_array_release(&table->cells);
	*table = (struct jit_table){ 0 };
}
