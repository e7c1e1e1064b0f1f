/* SPDX-License-Identifier: MIT */
/*
 * A timeline has a merged profile's values for each slice of time. Each window gets a slice of its
 * own while there is room. After that, the shortest neighbouring slices are joined, so the
 * timeline's size is bounded however long the input is.
 */
#ifndef SPANBPF_PROFILE_TIMELINE_H
#define SPANBPF_PROFILE_TIMELINE_H

#include "profile/select.h"

#define TIMELINE_SLICES_MAX 240
#define TIMELINE_SLICES_MIN 4 /* this many are kept even if they exceed the limit on entries */
#define TIMELINE_ENTRIES_MAX 200000

struct timeline_entry {
	struct path values; /* only `values` and `histogram` are used */
	uint32_t path;	    /* in the merged profile; 0 if it has been dropped */
};

struct timeline_slice {
	int64_t start_unix_nanos, end_unix_nanos;
	int64_t windows;
	KEYED_ARRAY(struct timeline_entry) entries; /* by path */
};

/* All zeros is an empty timeline. */
struct timeline {
	struct timeline_slice slices[TIMELINE_SLICES_MAX + 1]; /* in order of time */
	size_t count;
	size_t entries_max; /* 0 means TIMELINE_ENTRIES_MAX */
};

/* `sum_indexes` is the array that merger_add returned for this window. */
int timeline_add(struct timeline *timeline, const struct profile *window,
		 const uint32_t *sum_indexes, struct error *error);
/* Applies a pruning of the merged profile to the timeline. No window can be added afterwards. */
void timeline_prune(struct timeline *timeline, const struct pruning *pruning);
void timeline_release(struct timeline *timeline);

#endif
