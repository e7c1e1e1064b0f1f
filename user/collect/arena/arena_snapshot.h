/* SPDX-License-Identifier: MIT */
/* One capture of an arena, and where its deltas are to be added. */
#ifndef SPANBPF_COLLECT_ARENA_ARENA_SNAPSHOT_H
#define SPANBPF_COLLECT_ARENA_ARENA_SNAPSHOT_H

#include "collect/arena/capture.h"
#include "collect/counters/ledger.h"

enum arena_snapshot_kind {
	ARENA_BASELINE, /* the first; what the counters already hold belongs to no window */
	ARENA_RUNNING,
	ARENA_LAST, /* the program has ended */
};

struct arena_snapshot {
	const struct arena_view *view;
	const struct capture *capture;
	enum arena_snapshot_kind kind;
	bool hides_inherited; /* the spans that a parent process opened are the parent's alone */
	double cycles_per_nano;
	struct accumulator *accumulator;
	struct ledger *ledger;
	struct function_namer namer;
};

#endif
