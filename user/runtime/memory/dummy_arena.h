/* SPDX-License-Identifier: MIT */
/*
 * A signal handler can fork while it has interrupted the runtime. If the child returns from the
 * handler, the runtime goes on with pointers into the parent's arena, which the child must not
 * write to, and may not even have. A dummy arena is private memory at those addresses.
 */
#ifndef SPANBPF_RUNTIME_MEMORY_DUMMY_ARENA_H
#define SPANBPF_RUNTIME_MEMORY_DUMMY_ARENA_H

#include "runtime/state/thread.h"

/* Call this in the child. No loader hears of what the thread does in the dummy arena. */
void spanbpf_make_dummy_arena(struct thread *thread, bool parent_is_founder);

#endif
