/* SPDX-License-Identifier: MIT */
/* What the runtime asks the kernel and its environment at start-up, while it still can. */
#ifndef SPANBPF_RUNTIME_STARTUP_MACHINE_H
#define SPANBPF_RUNTIME_STARTUP_MACHINE_H

#include "runtime/state/process.h"

enum span_clock spanbpf_choose_clock(void);
bool spanbpf_overcommit_is_strict(void);
enum opening spanbpf_choose_opening(void);
bool spanbpf_children_get_arenas(void);

#endif
