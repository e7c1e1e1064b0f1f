/* SPDX-License-Identifier: MIT */
/* The entry points for the compiler's hooks and for `run --patch`. The public header declares the
 * others. */
#ifndef SPANBPF_RUNTIME_ENTRY_POINTS_H
#define SPANBPF_RUNTIME_ENTRY_POINTS_H

#include <spanbpf.h>

/* The runtime's constructor. A second call does nothing. */
void spanbpf_start_runtime(void);
void spanbpf_enter_function(struct spanbpf_site *site, uintptr_t stack_pointer);
void spanbpf_leave_function(uintptr_t function, uintptr_t stack_pointer);

#endif
