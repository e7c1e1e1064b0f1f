/* SPDX-License-Identifier: MIT */
/* Opens and closes the spans of patched functions. */
#ifndef SPANBPF_PATCH_CALLS_H
#define SPANBPF_PATCH_CALLS_H

/*
 * Calls `patch_modules` now, and again whenever the dynamic linker has changed its list. The calls
 * that it makes to a patched libc are no spans.
 */
void spanbpf_follow_modules(void (*patch_modules)(void));

#endif
