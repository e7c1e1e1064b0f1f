/* SPDX-License-Identifier: MIT */
#include "code/files/symbols.h"

#include <stdlib.h>
#include <string.h>

/* In assembly, one function may have others inside it. A search looks back past this many. */
#define ENCLOSED_SYMBOLS_MAX 16

static bool read_records(struct symbols *symbols, const struct header_table *headers)
{
	const struct symbol_table *table = symbols->table;
	const char *name = (const char *)(table->records + table->count);
	const char *end = (const char *)table + symbols->table_bytes;

	for (size_t index = 0; index < table->count; index++) {
		const struct symbol_record *record = &table->records[index];
		const char *nul = memchr(name, '\0', (size_t)(end - name));

		if (!nul || nul == name || !record->size ||
		    (index && record->address < record[-1].address))
			return false;
		symbols->items[symbols->count++] =
			(struct symbol){ record->address,
					 record->size,
					 name,
					 record->is_global != 0,
					 record->address - headers->runtime_address <
						 headers->runtime_bytes,
					 record->is_indirect != 0 };
		name = nul + 1;
	}
	return name == end;
}

int symbols_take_table(struct symbols *symbols, const struct code_file *file,
		       struct helper_answer answer, struct error *error)
{
	const struct symbol_table *table = answer.bytes;
	int result = answer.size >= sizeof(*table) &&
		     table->count <= (answer.size - sizeof(*table)) / sizeof(struct symbol_record);

	*symbols = (struct symbols){ .table = answer.bytes, .table_bytes = answer.size };
	if (result) {
		symbols->is_stripped = table->is_stripped != 0;
		symbols->is_go = file->headers->flags & FILE_IS_GO;
		symbols->items = calloc(table->count + 1, sizeof(*symbols->items));
		result = symbols->items ? read_records(symbols, file->headers)
					: error_no_memory(error);
	}
	if (result <= 0)
		symbols_release(symbols);
	return result;
}

void symbols_release(struct symbols *symbols)
{
	free(symbols->table);
	free(symbols->items);
	*symbols = (struct symbols){ 0 };
}

const struct symbol *symbols_find(const struct symbols *symbols, uint64_t address)
{
	size_t low = 0, high = symbols->count;
	const struct symbol *symbol;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (symbols->items[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t tried = 0; low && tried < ENCLOSED_SYMBOLS_MAX; tried++) {
		symbol = &symbols->items[--low];
		if (address - symbol->address >= symbol->size)
			continue;
		while (symbol > symbols->items && symbol[-1].address == symbol->address)
			symbol--;
		return symbol;
	}
	return NULL;
}

bool symbol_is_cold_part(const struct symbol *symbol)
{
	return strstr(symbol->raw, ".cold") != NULL;
}
