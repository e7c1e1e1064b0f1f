/* SPDX-License-Identifier: MIT */
/* The files of one program at their addresses, and what they say of an address of code. */
#ifndef SPANBPF_ELF_HELPER_STACKS_CODE_MAP_H
#define SPANBPF_ELF_HELPER_STACKS_CODE_MAP_H

#include "base/key_table.h"
#include "elf_helper/files/elf_file.h"

#include <elfutils/libdw.h>

#define CODE_BEFORE 8
#define CODE_AFTER 12

struct code_facts {
	bool is_code;
	bool has_rules, has_start; /* whether the next two have been looked for */
	Dwarf_Frame *rules;
	bool are_rules_too_large;
	uint64_t function_start;
	unsigned char bytes[CODE_BEFORE + CODE_AFTER]; /* around the address */
};

/* All zeros is an empty map. */
struct code_map {
	struct mapped_file *files;	      /* the newest first */
	KEYED_ARRAY(struct code_facts) facts; /* by address */
};

/* These two take over the descriptor. A file that cannot be read is left out. */
void code_map_add(struct code_map *map, int descriptor, uint64_t bias);
void code_map_add_debug_file(struct code_map *map, int descriptor);
void code_map_clear(struct code_map *map);
/* Frees what has been cached, if that is a lot. */
void code_map_trim(struct code_map *map, bool is_short_of_memory);

/* Copies the bytes around an address. Returns false if it is not in the code of any file. */
bool code_map_read(struct code_map *map, uint64_t address,
		   unsigned char bytes[CODE_BEFORE + CODE_AFTER]);
/*
 * Returns the row of an unwind table for an address, which lasts until code_map_trim. With NULL,
 * errno is ENOMEM if there is a row that cannot be used.
 */
Dwarf_Frame *code_map_rules(struct code_map *map, uint64_t address);
/* Returns the address of the symbol that an address belongs to, or 0. */
uint64_t code_map_function_start(struct code_map *map, uint64_t address);

#endif
