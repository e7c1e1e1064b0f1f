/* SPDX-License-Identifier: MIT */
/*
 * Adds the deltas of an arena to an accumulator. The application may have written anything in its
 * arena, so a record that makes no sense is skipped and counted as a loss.
 */
#ifndef SPANBPF_COLLECT_ARENA_ARENA_READER_H
#define SPANBPF_COLLECT_ARENA_ARENA_READER_H

#include "collect/arena/arena_snapshot.h"

struct arena_reader;

struct arena_reader *arena_reader_new(struct error *error);
void arena_reader_free(struct arena_reader *reader);

int arena_reader_apply(struct arena_reader *reader, const struct arena_snapshot *snapshot,
		       struct error *error);

/* The reader has seen every node whose index is below the result. */
uint32_t arena_reader_nodes_known(const struct arena_reader *reader);
/* Whether the reader has seen every node that the arena has now. */
bool arena_reader_is_current(const struct arena_reader *reader, const struct arena_view *view);
/* Returns 0 for a node that is unknown or in no span. A label gives the span around it. */
uint32_t arena_reader_path(const struct arena_reader *reader, size_t node);

#endif
