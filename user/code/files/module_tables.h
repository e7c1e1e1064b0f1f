/* SPDX-License-Identifier: MIT */
/*
 * The headers and symbols of a module, and the names of addresses. The helper reads each table when
 * it is first needed. A table that cannot be read is reported once, and is not asked for again.
 */
#ifndef SPANBPF_CODE_FILES_MODULE_TABLES_H
#define SPANBPF_CODE_FILES_MODULE_TABLES_H

#include "code/files/modules.h"

/* Returns whether the module's `file` and `bias` can be used. */
bool module_has_headers(struct modules *modules, struct module *module);
/* Returns NULL if the symbols cannot be read. */
const struct symbols *module_symbols(struct modules *modules, struct module *module);
/* The module must have its headers. The caller releases the table. */
int module_read_variables(struct modules *modules, struct module *module, struct symbols *variables,
			  struct error *error);

/* The next two need the headers too. */

/* Returns a PLT stub, or a symbol with no size, that has the address in the file; or NULL. */
const struct symbol *module_find_label(struct modules *modules, struct module *module,
				       uint64_t address);
/* Returns a descriptor of a separate file that has what is wanted. It is -1 if there is none, or if
 * the module has that itself. */
int module_open_debug_file(struct modules *modules, const struct module *module,
			   enum file_flag wanted);

#define UNKNOWN_CODE "[unknown]"
#define CODE_NAME_BYTES 512

struct code_name {
	const struct module *module; /* NULL if the address is in no module */
	const struct symbol *symbol; /* NULL if it is in no known function */
	char text[CODE_NAME_BYTES];  /* "ns::f", "libz.so.1+0x3a40" or "[unknown]" */
};

/* These take an address in the process. */
struct code_name module_name(struct modules *modules, struct module *module, uint64_t address);
struct code_name modules_name(struct modules *modules, uint64_t address);

#endif
