/* SPDX-License-Identifier: MIT */
/* Estimates a node's untimed calls from the timed calls that stand for them. */
#ifndef SPANBPF_COLLECT_ARENA_UNTIMED_H
#define SPANBPF_COLLECT_ARENA_UNTIMED_H

#include "collect/arena/capture.h"
#include "profile/profile.h"

/* A node's state at the last snapshot. Start with all zeros. */
struct untimed_record {
	uint64_t calls, grants, granted_cycles, variance;
	uint64_t timed_to_cycles; /* the time up to which an open call has been counted */
	double mean_cycles;	  /* of the calls that last gave grants */
};

struct untimed_delta {
	uint64_t calls;
	double cycles, error_cycles;
	uint64_t open_cycles; /* how long an open call is known to have run */
	bool is_corrupt;
};

struct untimed_delta untimed_advance(struct untimed_record *record,
				     const struct grant_sample *sample, uint64_t now_cycles);

/*
 * Adds a node's new bins, scaled so that they sum to the true count. The runtime counts a grant
 * before it is used, and some grants are taken back, so the bins alone are only close.
 */
int untimed_add_bins(struct histogram *into, const struct histogram *bins, uint64_t calls,
		     double usual_nanos, struct error *error);

#endif
