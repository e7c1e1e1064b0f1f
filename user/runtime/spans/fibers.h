/* SPDX-License-Identifier: MIT */
/* Moves a fiber's open spans off the thread's stack and back. The runtime must have started. */
#ifndef SPANBPF_RUNTIME_SPANS_FIBERS_H
#define SPANBPF_RUNTIME_SPANS_FIBERS_H

#include "runtime/spans/fiber_records.h"

/* `bytes` is the size of `storage` in the application's version of the header. */
void spanbpf_resume_fiber(struct spanbpf_fiber *storage, uintptr_t bytes);
void spanbpf_suspend_fiber(struct spanbpf_fiber *storage, uintptr_t bytes);
/* Opens the spans whose records come after the first `done` bytes. Call it after begin_work. */
void spanbpf_bring_back(struct thread *thread, const struct fiber *fiber, size_t done,
			uint64_t now);

#endif
