/* SPDX-License-Identifier: MIT */
/*
 * V8 generates much of its code when it is built, and keeps that in its file among the compiled
 * functions. That code has its own rules for the stack, as a JIT compiler's does.
 */
#ifndef SPANBPF_CODE_PATCHES_EMBEDDED_CODE_H
#define SPANBPF_CODE_PATCHES_EMBEDDED_CODE_H

#include "code/files/module_tables.h"

#include <spanbpf/patches.h>

/* Fills in where such code lies in the process. The other ranges stay empty. */
void embedded_code_find(struct modules *modules, struct module *module,
			struct address_range ranges[GENERATED_RANGES_MAX]);

#endif
