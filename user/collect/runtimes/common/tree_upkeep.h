/* SPDX-License-Identifier: MIT */
/* What the loader does for an arena besides reading it. */
#ifndef SPANBPF_COLLECT_RUNTIMES_COMMON_TREE_UPKEEP_H
#define SPANBPF_COLLECT_RUNTIMES_COMMON_TREE_UPKEEP_H

#include "collect/arena/arena_tree.h"
#include "collect/context.h"
#include "collect/runtimes/common/runtime_plan.h"
#include "collect/tracee/tracee.h"

/* How long a runtime heeds a setting, in case the loader dies before it takes it back. */
#define DEADLINE_NANOS (2 * NANOS_PER_SECOND)

/*
 * For sampled timing: keeps the watched paths timed in full, and takes back grants now and then.
 * Call it at every check.
 */
int arena_tree_tend(struct arena_tree *tree, const struct arena_view *view, enum span_clock clock,
		    const struct session_context *context, const struct runtime_plan *plan,
		    struct error *error);
/* The work of a function_namer, for an address in that tracee. */
bool arena_tree_name_function(const struct session_context *context, struct tracee *tracee,
			      uint64_t address, char *text, size_t size);

#endif
