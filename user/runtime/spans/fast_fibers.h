/* SPDX-License-Identifier: MIT */
/* The fast path of a fiber switch. Each function returns false if fibers.h must do the work. */
#ifndef SPANBPF_RUNTIME_SPANS_FAST_FIBERS_H
#define SPANBPF_RUNTIME_SPANS_FAST_FIBERS_H

#include <spanbpf.h>
#include <stdbool.h>

bool spanbpf_try_resume(struct spanbpf_fiber *storage, uintptr_t bytes);
bool spanbpf_try_suspend(struct spanbpf_fiber *storage, uintptr_t bytes);

#endif
