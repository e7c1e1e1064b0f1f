/* SPDX-License-Identifier: MIT */
#include "code/places/kernel_symbols.h"

#include "base/array.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The file has no sizes, and lacks code that was loaded after it was read. */
#define FUNCTION_BYTES_MAX (256 << 10)

struct kernel_symbols {
	struct kernel_symbol {
		uint64_t address;
		uint32_t name; /* an offset in `names` */
		uint32_t rank; /* of several names for one address, the highest is used; 0 for data
				*/
	} * items;
	size_t count, capacity;
	char *names;
	size_t name_bytes, name_capacity;
};

/* A line is "ffffffff81000000 T name", and may end in the name of a module. */
static int add_line(struct kernel_symbols *symbols, const char *line, struct error *error)
{
	char *rest;
	uint64_t address = strtoull(line, &rest, 16);
	size_t length = strlen(rest) > 3 ? strcspn(rest + 3, "\t\n") : 0;
	bool is_code = length && strchr("tTwW", rest[1]);

	if (!address || !length)
		return 0;
	if (array_reserve(symbols->items, symbols->capacity, symbols->count + 1, error) ||
	    array_reserve(symbols->names, symbols->name_capacity, symbols->name_bytes + length + 1,
			  error))
		return -1;
	/* The linker's marks, such as __entry_text_start, share an address with a function. */
	symbols->items[symbols->count++] =
		(struct kernel_symbol){ address, (uint32_t)symbols->name_bytes,
					!is_code						 ? 0
					: strstr(rest, "text_start") || strstr(rest, "text_end") ? 1
					: isupper(rest[1])					 ? 3
							   : 2 };
	if (is_code) {
		memcpy(symbols->names + symbols->name_bytes, rest + 3, length);
		symbols->name_bytes += length + 1;
	}
	return 0;
}

static int compare_symbols(const void *first, const void *second)
{
	const struct kernel_symbol *left = first, *right = second;

	if (left->address != right->address)
		return left->address < right->address ? -1 : 1;
	if (left->rank != right->rank)
		return left->rank < right->rank ? -1 : 1;
	return (left->name > right->name) - (left->name < right->name);
}

static int read_lines(struct kernel_symbols *symbols, struct error *error)
{
	FILE *file = fopen("/proc/kallsyms", "re");
	char line[1024];
	int result = 0;

	while (file && result == 0 && fgets(line, sizeof(line), file))
		result = add_line(symbols, line, error);
	if (file)
		fclose(file);
	return result;
}

struct kernel_symbols *kernel_symbols_read(struct warnings *warnings, struct error *error)
{
	struct kernel_symbols *symbols = calloc(1, sizeof(*symbols));
	static const struct error hidden = {
		"the kernel's frames have no names, as /proc/kallsyms hides its addresses; set kernel.kptr_restrict to 1, and give spanbpf CAP_SYSLOG"
	};

	if (symbols ? read_lines(symbols, error) : error_no_memory(error)) {
		kernel_symbols_free(symbols);
		return NULL;
	}
	if (symbols->count)
		qsort(symbols->items, symbols->count, sizeof(*symbols->items), compare_symbols);
	else
		warnings_add(warnings, &hidden);
	return symbols;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;
	free(symbols->items);
	free(symbols->names);
	free(symbols);
}

const char *kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address)
{
	size_t low = 0, high = symbols->count;
	const struct kernel_symbol *symbol;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (symbols->items[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	symbol = low ? &symbols->items[low - 1] : NULL;
	return symbol && symbol->rank && address - symbol->address < FUNCTION_BYTES_MAX
		       ? symbols->names + symbol->name
		       : NULL;
}
