/* SPDX-License-Identifier: MIT */
/* Tells one process and one thread from another, at the start and after each fork. */
#ifndef SPANBPF_RUNTIME_CALLS_IDENTITY_H
#define SPANBPF_RUNTIME_CALLS_IDENTITY_H

#include "runtime/state/thread.h"

uint32_t spanbpf_own_tid(void);
struct thread *spanbpf_stack_at(uint32_t index);
/* Records in a stack that the calling thread has it now. */
void spanbpf_identify_thread(struct thread *thread);
/* Makes the thread idle without touching its nodes, which may be in a parent's arena. */
void spanbpf_forget_nodes(struct thread *thread);

/*
 * In the child of a fork, identifies a thread that still has its parent's arena. Returns false in a
 * signal handler that has forked, while the work that it interrupted may still go on.
 */
bool spanbpf_adopt_thread(struct thread *thread, uintptr_t mark);

/* Gives a process that is starting its identity. */
void spanbpf_begin_process(uint32_t pid);
/*
 * Does the same in the child of a fork, with no system call. The calling thread keeps its open
 * spans and no totals. If the handlers did not run, this comes at the child's first span.
 */
void spanbpf_begin_child(bool is_in_handler);

#endif
