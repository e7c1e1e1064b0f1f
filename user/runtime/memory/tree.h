/* SPDX-License-Identifier: MIT */
/* Each shard's tree of paths, and the names that all shards share. */
#ifndef SPANBPF_RUNTIME_MEMORY_TREE_H
#define SPANBPF_RUNTIME_MEMORY_TREE_H

#include "runtime/state/thread.h"

struct arena_node *spanbpf_make_root(struct thread *thread);
/*
 * Returns the node that times a frame. Past a limit that is the parent's [other], and the call is
 * counted as a loss. A span inside [other] gets NULL, since [other] already has its time.
 */
struct arena_node *spanbpf_child_for(struct thread *thread, struct spanbpf_frame *frame);
/* Stores the name "[other]" in a new arena, so that it is there when the pool of names is full. */
bool spanbpf_intern_other(void);
const char *spanbpf_node_name(const struct arena_node *node);

#endif
