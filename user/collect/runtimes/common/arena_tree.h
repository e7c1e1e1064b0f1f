/* SPDX-License-Identifier: MIT */
/* What the loader keeps for each arena that it reads, of any version. */
#ifndef SPANBPF_COLLECT_RUNTIMES_COMMON_ARENA_TREE_H
#define SPANBPF_COLLECT_RUNTIMES_COMMON_ARENA_TREE_H

#include "collect/arena/arena_reader.h"
#include "collect/context.h"
#include "collect/runtimes/common/runtime_plan.h"
#include "collect/tracee/tracee.h"

/* How long a runtime heeds a setting, in case the loader dies before it takes it back. */
#define DEADLINE_NANOS (2 * NANOS_PER_SECOND)

/* Start with all zeros but the reader. */
struct arena_tree {
	struct capture capture;
	struct arena_reader *reader;
	int64_t next_take_back_nanos;
	/* The nodes that are timed on every call. Those below `looked_at` have been considered. */
	uint32_t *watched, looked_at;
	size_t watched_count, watched_capacity;
};

void arena_tree_release(struct arena_tree *tree);
/* Dates a capture that is about to be taken at `cycles`. */
void arena_tree_date(struct capture *capture, const struct session_context *context,
		     enum span_clock clock, uint64_t cycles, pid_t pid);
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
