/* SPDX-License-Identifier: MIT */
/* The functions of one file. Their addresses are the file's own, not those in a process. */
#ifndef SPANBPF_CODE_FILES_SYMBOLS_H
#define SPANBPF_CODE_FILES_SYMBOLS_H

#include "code/files/code_file.h"

struct symbol {
	uint64_t address, size;
	const char *raw; /* the name as the linker has it, which may be mangled */
	bool is_global;
	bool is_runtime;  /* it is part of spanbpf's own runtime */
	bool is_indirect; /* its code only chooses which of several versions is to be called */
};

/* In order of address. Of several names for one address, the best known comes first. */
struct symbols {
	struct symbol *items;
	size_t count;
	bool is_stripped; /* the file has only the names that it exports */
	bool is_go;
	void *table; /* the helper's answer, which holds the names */
	size_t table_bytes;
};

/*
 * Checks an answer to REQUEST_SYMBOLS for `file` or its debug file. Takes over the answer's bytes,
 * even on failure. Returns 1, or 0 if the table is malformed, or -1.
 */
int symbols_take_table(struct symbols *symbols, const struct code_file *file,
		       struct helper_answer answer, struct error *error);
void symbols_release(struct symbols *symbols);

/* Returns the function that holds the address, or NULL. */
const struct symbol *symbols_find(const struct symbols *symbols, uint64_t address);
/* Visits each name that the symbol's function has, its own included. */
/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `alias` */
#define symbols_for_each_alias(alias, symbols, symbol)                              \
	for (const struct symbol *alias = symbols_find(symbols, (symbol)->address); \
	     alias && alias < (symbols)->items + (symbols)->count &&                \
	     alias->address == (symbol)->address;                                   \
	     alias++)
/* NOLINTEND(bugprone-macro-parentheses) */
/* Whether the symbol is the rarely run part of a function, which the compiler has moved away. */
bool symbol_is_cold_part(const struct symbol *symbol);

#endif
