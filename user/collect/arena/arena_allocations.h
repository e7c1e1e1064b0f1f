/* SPDX-License-Identifier: MIT */
/* Adds the allocations of an arena's nodes to their paths, and to the frames of their stacks. */
#ifndef SPANBPF_COLLECT_ARENA_ARENA_ALLOCATIONS_H
#define SPANBPF_COLLECT_ARENA_ARENA_ALLOCATIONS_H

#include "collect/arena/arena_pass.h"

int arena_allocations_apply(struct pass *pass, struct node_record *record,
			    const struct arena_node *node);

#endif
