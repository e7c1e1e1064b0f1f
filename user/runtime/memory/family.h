/* SPDX-License-Identifier: MIT */
/* Creates the memory that a process and its children share with loaders. */
#ifndef SPANBPF_RUNTIME_MEMORY_FAMILY_H
#define SPANBPF_RUNTIME_MEMORY_FAMILY_H

#include <spanbpf/clock.h>

#include <stdbool.h>
#include <stdint.h>

/* Sets spanbpf_runtime.shrink and the shapes of the pools, to suit RLIMIT_AS. */
void spanbpf_size_memory(bool with_children);
/*
 * Makes the table of leases and the pools. `flags` go into the family's header. After a failure the
 * process has none of them.
 */
bool spanbpf_found_family(uint32_t flags);
/* In a child that is to found a family of its own. */
void spanbpf_leave_family(void);
void spanbpf_use_clock(enum span_clock clock);

#endif
