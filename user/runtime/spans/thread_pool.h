/* SPDX-License-Identifier: MIT */
/* Gives each thread its stack of open spans, and takes it back when the thread exits. */
#ifndef SPANBPF_RUNTIME_SPANS_THREAD_POOL_H
#define SPANBPF_RUNTIME_SPANS_THREAD_POOL_H

#include "runtime/state/thread.h"

/* Returns NULL if the runtime has no memory, or if every stack is taken. */
struct thread *spanbpf_thread_acquire(void);
void spanbpf_thread_release(void *value);

#endif
