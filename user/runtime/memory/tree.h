/* SPDX-License-Identifier: MIT */
/* A thread's tree of paths. */
#ifndef SPANBPF_RUNTIME_MEMORY_TREE_H
#define SPANBPF_RUNTIME_MEMORY_TREE_H

#include "runtime/state/thread.h"

/* The thread's arena must be empty. */
struct arena_node *spanbpf_make_root(struct thread *thread);
/*
 * Returns the node that times a frame. Past a limit that is the parent's [other], and the call is
 * counted as a loss. A span inside [other] gets NULL, since [other] already has its time.
 */
struct arena_node *spanbpf_child_for(struct thread *thread, struct spanbpf_frame *frame);
const char *spanbpf_node_name(const struct thread *thread, const struct arena_node *node);

/* Returns the node for the stack of an allocation, or NULL if it is new and is not added. */
struct arena_node *spanbpf_child_for_stack(struct thread *thread, struct arena_node *parent,
					   const uint64_t *addresses, size_t count, bool may_add);

#endif
