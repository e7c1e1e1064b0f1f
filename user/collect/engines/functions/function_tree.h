/* SPDX-License-Identifier: MIT */
/*
 * Adds the deltas of the tree that BPF keeps for --func to the accumulator. All of a session's
 * tracees share that tree.
 */
#ifndef SPANBPF_COLLECT_ENGINES_FUNCTIONS_FUNCTION_TREE_H
#define SPANBPF_COLLECT_ENGINES_FUNCTIONS_FUNCTION_TREE_H

#include "collect/kernel/bpf_watcher.h"
#include "collect/runtimes/common/runtime_plan.h"
#include "os/timebase.h"

struct function_tree;

/* `trap_nanos` is for a trap that is emulated, and for one that is stepped. */
struct function_tree *function_tree_new(const struct watcher *watcher, const double trap_nanos[2],
					struct error *error);
void function_tree_free(struct function_tree *tree);

/* Returns the number by which BPF is to know a function, or 0 on failure. */
uint32_t function_tree_name(struct function_tree *tree, const char *name, struct error *error);

/*
 * A snapshot takes these three steps. The first comes before the snapshot's time, and the second at
 * it.
 */
int function_tree_read_calls(struct function_tree *tree, struct error *error);
int function_tree_capture(struct function_tree *tree, int64_t now_nanos, struct error *error);
/* `spans` holds the runtimes' own trees, and names the spans. */
int function_tree_apply(struct function_tree *tree, struct accumulator *accumulator,
			const struct runtime_plan *spans, const struct timebase *timebase,
			bool baseline, struct error *error);

bool function_tree_is_current(const struct function_tree *tree);
bool function_tree_is_yet_to_see(const struct function_tree *tree, uint64_t node);
/* Returns 0 if the node is not known, or is in no function or span. */
uint32_t function_tree_path(const struct function_tree *tree, uint64_t node);

/* Returns true, with a warning, if the probes have taken much of the time since the baseline. */
bool function_tree_is_costly(const struct function_tree *tree,
			     const struct accumulator *accumulator, struct error *warning);

#endif
