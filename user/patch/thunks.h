/* SPDX-License-Identifier: MIT */
/* Puts the loader's patches into one module. */
#ifndef SPANBPF_PATCH_THUNKS_H
#define SPANBPF_PATCH_THUNKS_H

#include <spanbpf/patches.h>

struct patched_module {
	uintptr_t start;		/* of its first segment */
	uintptr_t code_start, code_end; /* whole pages */
	void *thunks;			/* NULL until it has patches */
	size_t thunk_bytes;
	bool is_loaded, is_asked_about;
};

/* Returns 0, or an errno. An entry that is not as in the file is left alone, and gives EBUSY; one
 * outside that code gives ERANGE. */
int spanbpf_apply_patches(struct patched_module *module, const struct patch *patches, size_t count);

#endif
