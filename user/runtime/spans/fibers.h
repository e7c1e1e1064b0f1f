/* SPDX-License-Identifier: MIT */
/* Moves a fiber's open spans off the thread's stack and back. The runtime must have started. */
#ifndef SPANBPF_RUNTIME_SPANS_FIBERS_H
#define SPANBPF_RUNTIME_SPANS_FIBERS_H

#include <spanbpf.h>

/* `bytes` is the size of `storage` in the application's version of the header. */
void spanbpf_resume_fiber(struct spanbpf_fiber *storage, uintptr_t bytes);
void spanbpf_suspend_fiber(struct spanbpf_fiber *storage, uintptr_t bytes);

#endif
