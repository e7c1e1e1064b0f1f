/* SPDX-License-Identifier: MIT */
/* Puts the loader's patches into one module. */
#ifndef SPANBPF_PATCH_THUNKS_H
#define SPANBPF_PATCH_THUNKS_H

#include <spanbpf/patches.h>

struct patched_module {
	uintptr_t start;		     /* of its first segment */
	uintptr_t code_start, code_end;	     /* whole pages */
	const struct module_patches *answer; /* the loader's, mapped; or NULL */
	size_t answer_bytes, patch_count;
	void *thunks; /* NULL until it has patches */
	size_t thunk_bytes;
	bool is_loaded, is_asked_about;
};

/* Returns 0, or an errno. An entry that is not as in the file is left alone, and gives EBUSY; one
 * outside that code gives ERANGE. */
int spanbpf_apply_patches(struct patched_module *module);

/* The place in a function that an address in its thunk stands for. */
struct origin {
	uintptr_t address;
	uint8_t pushed_bytes; /* the thunk has this much more on the stack */
};

/* Returns false unless the address is in one of the module's thunks. */
bool spanbpf_find_origin_in(const struct patched_module *module, uintptr_t address,
			    struct origin *origin);

#endif
