/* SPDX-License-Identifier: MIT */
/* A snapshot is a reading of the counters of some tracees, all at nearly the same moment. */
#ifndef SPANBPF_COLLECT_TRACEE_SNAPSHOT_H
#define SPANBPF_COLLECT_TRACEE_SNAPSHOT_H

#include "collect/tracee/tracee.h"

/*
 * A baseline is the first snapshot of a tracee or of its runtime. What the counters hold at the
 * baseline belongs to no window.
 */
enum snapshot_kind {
	SNAPSHOT_START, /* the baseline of the tracee that the user named, which starts the windows
			 */
	SNAPSHOT_JOIN,	/* the baseline of any other tracee */
	SNAPSHOT_LEAVE, /* the last reading of the tracees, children and threads that have ended */
	SNAPSHOT_ALL,
};

struct snapshot {
	enum snapshot_kind kind;
	const struct tracee *newcomer; /* for a baseline */
	struct instant now;	       /* set just before the counters are captured */
};

static inline bool snapshot_is_baseline(const struct snapshot *snapshot)
{
	return snapshot->kind == SNAPSHOT_START || snapshot->kind == SNAPSHOT_JOIN;
}

static inline bool snapshot_includes(const struct snapshot *snapshot, const struct tracee *tracee)
{
	if (snapshot_is_baseline(snapshot))
		return tracee == snapshot->newcomer;
	return snapshot->kind == SNAPSHOT_ALL || tracee_has_ended(tracee);
}

/* Whether counters that all tracees share, such as a BPF map, are to be read. */
static inline bool snapshot_is_of_everything(const struct snapshot *snapshot)
{
	return snapshot->kind == SNAPSHOT_START || snapshot->kind == SNAPSHOT_ALL;
}

#endif
