/* SPDX-License-Identifier: MIT */
/* Starts and stops the runtime in a process. */
#ifndef SPANBPF_RUNTIME_STARTUP_START_H
#define SPANBPF_RUNTIME_STARTUP_START_H

#include "runtime/startup/elect.h"

/*
 * Returns true once this copy has its memory, or has found the copy that does the work. Only the
 * first call starts anything.
 */
bool spanbpf_start(const struct runtime_copy *copy);
/* Spans that are open at exit stay open. The loader stops their clocks at the time of this call. */
void spanbpf_note_exit(void);

#endif
