/* SPDX-License-Identifier: MIT */
/*
 * The files whose code a process has mapped. They are opened through the process, so they are the
 * right ones even if deleted or in another mount namespace, and they stay open after it has gone.
 */
#ifndef SPANBPF_CODE_MODULES_H
#define SPANBPF_CODE_MODULES_H

#include "code/choice.h"
#include "code/ration.h"
#include "code/unwind.h"
#include "os/process_mappings.h"

struct module {
	struct module *next;
	struct ration *ration;
	uint64_t start, end, offset, device, inode; /* of its code's mapping */
	uint64_t bias;				    /* from the file's addresses to the process's */
	struct code_source source;		    /* its `elf` is not open until it is needed */
	struct symbols symbols;
	int descriptor;
	bool is_executable;
	bool is_retired; /* other code has its addresses now */
	bool is_broken, has_symbols, is_in_unwinder;
	bool is_planned, has_exceptions_planned; /* by --func */
	char path[];
};

/* All zeros is an empty one. The executable is first. */
struct modules {
	struct module *first;
	int root;
	bool has_root;
	struct unwinder *unwinder;
	struct ration ration; /* for their headers and symbols */
};

/* Adds those that are new, and returns how many; or -1. */
int modules_refresh(struct modules *modules, const struct process_handle *process,
		    const struct mapping_list *mappings, struct error *error);
/* A file by itself, as a program's only module. Takes over the descriptor. */
int modules_add_file(struct modules *modules, int descriptor, const char *path,
		     struct error *error);
void modules_release(struct modules *modules);

struct module *modules_find(const struct modules *modules, uint64_t address);
/* NULL if the file cannot be read. */
const struct symbols *module_symbols(struct module *module);

struct code_name {
	const struct module *module; /* NULL if the address is in none */
	const struct symbol *symbol; /* NULL likewise */
	char text[512];		     /* "ns::f", "libz.so.1+0x3a40" or "[unknown]" */
};

struct code_name modules_name(const struct modules *modules, uint64_t address);

int modules_unwind(struct modules *modules, const struct stack_event *copy,
		   struct unwound_stack *stack, struct error *error);

#endif
