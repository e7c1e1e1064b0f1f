/* SPDX-License-Identifier: MIT */
/*
 * Adds the deltas of the tree that BPF keeps for --func and --usdt to the accumulator. All of a
 * session's tracees share that tree.
 */
#ifndef SPANBPF_COLLECT_ENGINES_FUNCTIONS_FUNCTION_TREE_H
#define SPANBPF_COLLECT_ENGINES_FUNCTIONS_FUNCTION_TREE_H

#include "collect/engines/functions/span_names.h"
#include "collect/runtimes/common/runtime_plan.h"
#include "os/timebase.h"

struct function_tree;

/* `trap_nanos` is for a trap that is emulated, and for one that is stepped. */
struct function_tree *function_tree_new(const struct span_names *names, const double trap_nanos[2],
					struct error *error);
void function_tree_free(struct function_tree *tree);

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

/* What the probes have cost since the last time that this was asked, or since the baseline. */
struct probe_load {
	double wall_nanos, trap_nanos, traps;
	double cpu_nanos; /* of the threads that hit them, with the traps */
};

/* Also adds each node's new calls to `calls`, which is indexed by the number of its function or
 * pair. */
struct probe_load function_tree_take_load(struct function_tree *tree, uint64_t *calls);

#endif
