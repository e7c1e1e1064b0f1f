/* SPDX-License-Identifier: MIT */
/*
 * Adds what an arena has gained since its last snapshot to an accumulator. The application may have
 * written anything there: a record that makes no sense is skipped and counted as a loss.
 */
#ifndef SPANBPF_COLLECT_ARENA_ARENA_READER_H
#define SPANBPF_COLLECT_ARENA_ARENA_READER_H

#include "collect/arena/capture.h"
#include "collect/counters/accumulator.h"

enum snapshot_kind {
	SNAPSHOT_BASELINE, /* what is there already belongs to no window */
	SNAPSHOT_RUNNING,
	SNAPSHOT_LAST, /* the program is gone */
};

/* All zeros is a new reader. */
struct arena_reader {
	struct node_record *nodes;
	struct arena_row *rows;		/* as of the last snapshot */
	struct untimed_record *untimed; /* by node, once the program has sampled */
	uint64_t *gap_cycles;		/* by shard */
	struct histogram bins;		/* room to work in */
	size_t node_capacity, row_capacity, untimed_capacity, shard_capacity;
	uint64_t losses[ARENA_LOSS_KINDS], fiber_losses;
	uint64_t calibration_rounds;
	uint32_t nodes_known; /* every node below this has been taken in */
};

int arena_reader_apply(struct arena_reader *reader, const struct arena_view *view,
		       const struct capture *capture, enum snapshot_kind kind,
		       double cycles_per_nano, struct accumulator *accumulator,
		       struct error *error);
/* Whether the arena has no node that the reader does not know. */
bool arena_reader_is_current(const struct arena_reader *reader, const struct arena_view *view);
/* 0 if the node is not known, or is in no span. A label stands for the span around it. */
uint32_t arena_reader_path(const struct arena_reader *reader, size_t node);
void arena_reader_release(struct arena_reader *reader);

#endif
