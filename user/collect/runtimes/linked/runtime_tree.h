/* SPDX-License-Identifier: MIT */
/* Reads the tree in a runtime's arena, and adds its deltas to the accumulator of the plan. */
#ifndef SPANBPF_COLLECT_RUNTIMES_LINKED_RUNTIME_TREE_H
#define SPANBPF_COLLECT_RUNTIMES_LINKED_RUNTIME_TREE_H

#include "collect/runtimes/linked/linked_state.h"
#include "collect/tracee/snapshot.h"

int runtime_tree_capture(struct linked_runtime *runtime, const struct snapshot *snapshot,
			 struct error *error);
int runtime_tree_apply(struct linked_runtime *runtime, const struct snapshot *snapshot,
		       struct error *error);
/* Tells the runtime that a window began at the last capture, so that it ranks calls afresh. */
void runtime_tree_begin_window(struct linked_runtime *runtime);

#endif
