/* SPDX-License-Identifier: MIT */
/* Gives each thread its stack and its shard, and takes them back when the thread exits. */
#ifndef SPANBPF_RUNTIME_SPANS_THREAD_POOL_H
#define SPANBPF_RUNTIME_SPANS_THREAD_POOL_H

#include "runtime/state/thread.h"

/* Returns NULL if the process has no arena, or if every shard is taken. */
struct thread *spanbpf_thread_acquire(void);
void spanbpf_thread_release(void *value);
void spanbpf_thread_after_fork(void);

#endif
