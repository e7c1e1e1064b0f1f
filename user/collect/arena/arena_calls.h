/* SPDX-License-Identifier: MIT */
/* Reads the single calls that a node records: its slowest ones, and the one that is open. */
#ifndef SPANBPF_COLLECT_ARENA_ARENA_CALLS_H
#define SPANBPF_COLLECT_ARENA_ARENA_CALLS_H

#include "collect/arena/capture.h"
#include "profile/calls.h"

/* Returns a call of the captured program, with no id yet. */
struct call arena_calls_make(const struct capture *capture, double cycles_per_nano, uint32_t tid,
			     uint64_t start_cycles, uint64_t cycles);

/*
 * Adds the node's slowest calls to the ranking, if they are among the last `calls` of its
 * `all_calls`. Returns the cycles of the longest, or 0.
 */
uint64_t arena_calls_rank(struct call_ranking *ranking, const struct arena_node *node,
			  uint64_t all_calls, uint64_t calls, const struct capture *capture,
			  double cycles_per_nano);

/* Returns true and sets the id, if the call that began at that time was given one. */
bool arena_calls_id(const struct arena_node *node, uint64_t start_cycles, uint64_t *id);

#endif
