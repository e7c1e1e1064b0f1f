/* SPDX-License-Identifier: MIT */
/*
 * Notices fibers that switch without SPANBPF_RESUME. A stray leave is one whose span is not on the
 * thread's stack of open spans.
 */
#ifndef SPANBPF_RUNTIME_CALLS_FIBER_SWITCHES_H
#define SPANBPF_RUNTIME_CALLS_FIBER_SWITCHES_H

#include "runtime/state/thread.h"

void spanbpf_note_eviction(const struct thread *thread, uintptr_t mark, uintptr_t outer_mark);
void spanbpf_note_stray_leave(struct thread *thread, uintptr_t mark);
/* The span with that mark is known to have no frame, so its leave proves nothing. */
void spanbpf_expect_stray_leave(uintptr_t mark);

#endif
