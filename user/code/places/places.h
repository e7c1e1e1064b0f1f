/* SPDX-License-Identifier: MIT */
/* Finds what the addresses in stacks stand for, and remembers it. All the processes of a session
 * share one set of places. */
#ifndef SPANBPF_CODE_PLACES_PLACES_H
#define SPANBPF_CODE_PLACES_PLACES_H

#include "code/places/dwarf_reader.h"
#include "code/places/jit_map.h"

enum place_detail {
	PLACE_FUNCTIONS, /* no DWARF is read */
	PLACE_LINES,	 /* inlined functions are part of the line that calls them */
	PLACE_INLINES
};

struct places;

struct places *places_new(enum place_detail detail, struct dwarf_hooks hooks,
			  struct warnings *warnings, struct error *error);
void places_free(struct places *places);

/* These return NULL on failure. A place lasts until places_trim. */

/* The module must have its headers, and the address is in its file. */
const struct place *places_in_module(struct places *places, struct modules *modules,
				     struct module *module, uint64_t address, struct error *error);
/* `module` is the one that had the address, or NULL. */
const struct place *places_in_process(struct places *places, struct modules *modules,
				      struct module *module, struct jit_map *jit_map,
				      uint64_t address, struct error *error);
const struct place *places_in_kernel(struct places *places, uint64_t address, struct error *error);

/* Call this now and then, to keep the memory within bounds. */
void places_trim(struct places *places);

#endif
