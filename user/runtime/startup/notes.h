/* SPDX-License-Identifier: MIT */
/* Finds spanbpf's ELF notes in the loaded files, which may not see each other's symbols. */
#ifndef SPANBPF_RUNTIME_STARTUP_NOTES_H
#define SPANBPF_RUNTIME_STARTUP_NOTES_H

#include <stdbool.h>
#include <stdint.h>

/* Returns what the first wanted note of that type points to. A NULL `is_wanted` wants any. */
void *spanbpf_find_note(uint32_t type, bool (*is_wanted)(void *slot));

#endif
