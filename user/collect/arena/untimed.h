/* SPDX-License-Identifier: MIT */
/* Estimates the calls of one node that went untimed, from the calls that stood for them. */
#ifndef SPANBPF_COLLECT_ARENA_UNTIMED_H
#define SPANBPF_COLLECT_ARENA_UNTIMED_H

#include "collect/arena/capture.h"
#include "profile/profile.h"

/* A node as of the last snapshot. All zeros is a new one. */
struct untimed_record {
	uint64_t calls, grants, granted_cycles, variance;
	uint64_t timed_to_cycles; /* how far an open call has been given time */
	double mean_cycles;	  /* of the calls that last gave grants */
};

struct untimed_delta {
	uint64_t calls;
	double cycles, error_cycles;
	uint64_t open_cycles; /* that a call which is still open is known to have taken */
	bool is_corrupt;
};

struct untimed_delta untimed_advance(struct untimed_record *record,
				     const struct grant_sample *sample, uint64_t now_cycles);

/*
 * Adds a node's new bins, scaled to so many calls. Grants are counted before they are used, and
 * some are taken back, so the bins have only about as many.
 */
int untimed_add_bins(struct histogram *into, const struct histogram *bins, uint64_t calls,
		     double usual_nanos, struct error *error);

#endif
