/* SPDX-License-Identifier: MIT */
/* The modules that spanbpf-patch.so has patched. */
#ifndef SPANBPF_PATCH_MODULES_H
#define SPANBPF_PATCH_MODULES_H

#include "patch/thunks.h"

/* Patches the modules that are loaded, and each later one. A second call does nothing. */
void spanbpf_start_patching(void);
/* Returns false unless the address is in a thunk. A signal handler may call it. */
bool spanbpf_find_origin(uintptr_t address, struct origin *origin);

#endif
