/* SPDX-License-Identifier: MIT */
/*
 * A language runtime's garbage collector finds its frames by their return addresses, and would
 * crash on that of a trampoline. So a call from code that such a runtime has generated is no span.
 */
#ifndef SPANBPF_RUNTIME_DETOURS_GENERATED_CODE_H
#define SPANBPF_RUNTIME_DETOURS_GENERATED_CODE_H

#include <spanbpf/patches.h>

/* Generated code is all that lies outside the modules, and these. Any thread may call it. */
bool spanbpf_is_generated_code(uintptr_t address);
/* Adds code inside a module, before any of it runs. Only one thread at a time may call it. */
void spanbpf_add_generated_code(struct address_range range);

#endif
