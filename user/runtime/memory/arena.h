/* SPDX-License-Identifier: MIT */
/* Creates the arena, which is the memory that the runtime shares with the loader. */
#ifndef SPANBPF_RUNTIME_MEMORY_ARENA_H
#define SPANBPF_RUNTIME_MEMORY_ARENA_H

#include <spanbpf/clock.h>

#include <stdbool.h>

/* `flags` go into the arena's header. After a failure the process has no arena. */
bool spanbpf_arena_create(uint32_t flags);
void spanbpf_forget_arena(void);
void spanbpf_use_clock(enum span_clock clock);

#endif
