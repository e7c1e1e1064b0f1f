/* SPDX-License-Identifier: MIT */
/* Rewrites a function's first instructions so that they can run in a thunk. */
#ifndef SPANBPF_CODE_PATCHES_MOVE_H
#define SPANBPF_CODE_PATCHES_MOVE_H

#include "base/error.h"

#include <spanbpf/patches.h>

/* The bytes of a jump, and of the longest instruction that can start under it. */
#define MOVE_BYTES_MAX (PATCH_JUMP_BYTES + 15)

/* Elsewhere, only functions with padding can be patched. */
#if defined(__x86_64__)
#define MOVE_IS_POSSIBLE true
#else
#define MOVE_IS_POSSIBLE false
#endif

/* Fails, with the remedy, if this machine's code cannot be patched. */
int move_check_machine(struct error *error);
/*
 * Fills in all of the patch but its site, which must be there. `bytes` are those at the entry, of
 * which `length` are the function's own. Returns NULL, or why
 * that cannot be done.
 */
const char *move_entry(struct patch *patch, const uint8_t bytes[MOVE_BYTES_MAX], size_t length);

#endif
