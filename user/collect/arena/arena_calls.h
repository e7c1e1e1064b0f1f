/* SPDX-License-Identifier: MIT */
/* The single calls that a node tells of: its slowest, and the one that is open. */
#ifndef SPANBPF_COLLECT_ARENA_ARENA_CALLS_H
#define SPANBPF_COLLECT_ARENA_ARENA_CALLS_H

#include "collect/arena/capture.h"
#include "profile/calls.h"

/* A call of the captured program, with no id. */
struct call arena_calls_make(const struct capture *capture, double cycles_per_nano, uint32_t tid,
			     uint64_t start_cycles, uint64_t cycles);

/*
 * Ranks those among the last `calls` of the node's `all_calls`. Returns the longest one's cycles,
 * or 0.
 */
uint64_t arena_calls_rank(struct call_ranking *ranking, const struct arena_node *node,
			  uint64_t all_calls, uint64_t calls, const struct capture *capture,
			  double cycles_per_nano);

/* Sets the id, if the call that began then was given one. */
bool arena_calls_id(const struct arena_node *node, uint64_t start_cycles, uint64_t *id);

#endif
