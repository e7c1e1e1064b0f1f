/* SPDX-License-Identifier: MIT */
/* Opens and closes the spans of patched functions. */
#ifndef SPANBPF_RUNTIME_DETOURS_CALLS_H
#define SPANBPF_RUNTIME_DETOURS_CALLS_H

#include <stdint.h>

/* Returns where a patched padding is to lead, or 0 if this copy of the runtime cannot take calls.
 */
uintptr_t spanbpf_prepare_detours(void);
/*
 * Calls `patch_modules` now, and again whenever the dynamic linker has changed its list. The calls
 * that it makes to a patched libc are no spans.
 */
void spanbpf_follow_modules(void (*patch_modules)(void));

#endif
