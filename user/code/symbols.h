/* SPDX-License-Identifier: MIT */
/* A file's functions, from its own symbols or its debug file's. Addresses are the file's. */
#ifndef SPANBPF_CODE_SYMBOLS_H
#define SPANBPF_CODE_SYMBOLS_H

#include "code/dwfl_file.h"

struct symbol {
	uint64_t address, size;
	const char *raw;
	bool is_global;
	bool is_runtime; /* spanbpf's own */
};

/* In order of address. Of several at one address, the name that people know is first. */
struct symbols {
	struct symbol *items;
	size_t count, capacity;
	bool is_stripped; /* it has only the names that it exports */
	bool is_go;
	Dwfl *dwfl; /* it owns the names */
};

/* `source` outlasts them. Call symbols_release even on failure. */
int symbols_load(struct symbols *symbols, const struct code_source *source, struct error *error);
void symbols_release(struct symbols *symbols);

/* The function that holds the address, or NULL. */
const struct symbol *symbols_find(const struct symbols *symbols, uint64_t address);
/* Whether it is the part of some function that the compiler moved out of the way. */
bool symbol_is_cold_part(const struct symbol *symbol);

#endif
