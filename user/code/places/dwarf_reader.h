/* SPDX-License-Identifier: MIT */
/* Asks a helper for the inlined functions and the source lines at an address. One helper serves
 * every module, and keeps each file's index, so a file that many processes share is read once. */
#ifndef SPANBPF_CODE_PLACES_DWARF_READER_H
#define SPANBPF_CODE_PLACES_DWARF_READER_H

#include "code/files/module_tables.h"
#include "profile/place.h"

/* All zeros will do. */
struct dwarf_hooks {
	/* Opens a file to which DWARF refers, if it is not where the DWARF says; or returns -1. */
	int (*open_part)(void *context, const char *path);
	void *context;
	struct chore while_waiting;
};

struct dwarf_reader;

struct dwarf_reader *dwarf_reader_new(struct dwarf_hooks hooks, struct warnings *warnings,
				      struct error *error);
void dwarf_reader_free(struct dwarf_reader *reader);

/*
 * The module must have its headers, and the address is in its file. `*place` is NULL if no DWARF
 * has the address. A level's name is empty if the DWARF has none. DWARF that cannot be read gives a
 * warning.
 */
int dwarf_reader_find(struct dwarf_reader *reader, struct modules *modules,
		      const struct module *module, uint64_t address, struct place **place,
		      struct error *error);
/* Ends the helper if it has had no work for a while, which frees its memory. */
void dwarf_reader_rest(struct dwarf_reader *reader);
/* Returns how many levels an answer to REQUEST_PLACE has, or -1 if it is malformed. */
int dwarf_reader_check_table(const char *table, size_t bytes);

#endif
