/* SPDX-License-Identifier: MIT */
/*
 * A module is a file whose code a process has mapped: its executable, a library, or the vDSO.
 * Modules are opened through /proc/TID/map_files, so each is the right file even if it has been
 * deleted or is in another mount namespace. They stay open after the process has gone.
 */
#ifndef SPANBPF_CODE_FILES_MODULES_H
#define SPANBPF_CODE_FILES_MODULES_H

#include "code/files/symbols.h"
#include "os/process_mappings.h"

#define MODULES_MAX 4096

/* The same file, loaded at the same address, has the same identity. */
struct module_identity {
	uint64_t device, inode;
	uint64_t base; /* the address at which offset 0 of the file would be */
};

struct module {
	struct module *next;
	uint64_t serial; /* counts the program's modules from 1, in the order of their finding */
	struct module_identity identity;
	uint64_t start, end; /* of the mapping of its code */
	uint64_t bias;	     /* an address in the file plus this is an address in the process */
	struct code_file file;
	struct symbols symbols;
	struct symbols labels[2]; /* of its own file, and of its debug file */
	uint64_t file_id;	  /* the same in every process that has this version of the file */
	bool is_executable;
	bool is_unloaded; /* it is kept only to name what was recorded before that */
	bool is_replaced; /* it is unloaded, and other code has its addresses */
	bool is_moved;	  /* its code is a copy, and `identity.base` is the address of its first
			     segment */
	bool tried_headers, tried_symbols, tried_labels;
	char path[];
};

/* The modules of one program. The executable is first. */
struct modules {
	struct module *first;
	uint64_t last_serial;
	uint64_t removals; /* grows whenever an address stops leading to a module */
	size_t unloaded_count;

	struct module **by_address; /* those that are not replaced, sorted */
	size_t address_count, address_capacity;
	size_t table_bytes;
	bool finds_moved_code; /* code that a program has copied to huge pages is a module too */
	int root;	       /* the process's root directory, or -1 */
	struct helper helper;
	struct warnings *warnings;
};

/* A file that cannot be opened or read costs only its names, and adds to `warnings`. */
void modules_init(struct modules *modules, struct warnings *warnings);
void modules_release(struct modules *modules);

/* Brings the list up to date with the mappings. Returns how many modules are new, or -1. */
int modules_refresh(struct modules *modules, const struct process_handle *process,
		    const struct mapping_list *mappings, struct error *error);
/* The same for a caller that has only a PID, and has not read the mappings. */
int modules_refresh_by_pid(struct modules *modules, pid_t pid, struct error *error);
/* Closes and frees the unloaded modules. */
void modules_forget_unloaded(struct modules *modules);
/* Adds a file by itself, as the only module. Takes over the descriptor. */
int modules_add_file(struct modules *modules, int descriptor, const char *path,
		     struct error *error);
struct module *modules_find(const struct modules *modules, uint64_t address);
/* Whether it is one of the libraries through which C++ throws and catches. */
bool module_is_exception_library(const struct module *module);

static inline bool module_identity_equals(struct module_identity one, struct module_identity other)
{
	return one.device == other.device && one.inode == other.inode && one.base == other.base;
}

#endif
