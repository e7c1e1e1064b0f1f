/* SPDX-License-Identifier: MIT */
/* Turns the growth of one node's counters into the calls, times and histogram of its path. */
#ifndef SPANBPF_COLLECT_ARENA_ARENA_DELTAS_H
#define SPANBPF_COLLECT_ARENA_ARENA_DELTAS_H

#include "collect/arena/arena_pass.h"

/* The node must already have a position in the tree. */
int arena_deltas_apply(struct pass *pass, struct node_record *record,
		       const struct node_sample *sample, const struct arena_node *node);

#endif
