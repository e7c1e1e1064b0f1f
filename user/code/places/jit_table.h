/* SPDX-License-Identifier: MIT */
/* The functions in the text of a perf map. Each line is "START SIZE NAME", with the numbers in
 * hexadecimal. A JIT compiler uses its memory again, so a later line overrides an earlier one. */
#ifndef SPANBPF_CODE_PLACES_JIT_TABLE_H
#define SPANBPF_CODE_PLACES_JIT_TABLE_H

#include "base/key_table.h"

/* All zeros is an empty table. */
struct jit_table {
	struct jit_function *functions;
	size_t count, capacity;
	char *names;
	size_t name_bytes, name_capacity;
	KEYED_ARRAY(uint32_t) cells;  /* the newest function that starts in each, plus 1 */
	uint64_t shifts;	      /* a bit for each size of cell that is in use */
	size_t lines, first_bad_line; /* counted from 1; 0 if none is bad */
};

/* The line has no newline, and need not end in NUL. One that is malformed is only noted. */
int jit_table_add_line(struct jit_table *table, const char *line, size_t length,
		       struct error *error);
/* Returns NULL if no line has the address. The name lasts until a line is added. */
const char *jit_table_find(const struct jit_table *table, uint64_t address);
void jit_table_release(struct jit_table *table);

#endif
