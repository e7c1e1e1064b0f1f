/* SPDX-License-Identifier: MIT */
/*
 * A timeline has a merged profile's values for each slice of time. Each window gets a slice of its
 * own while there is room. After that, the shortest neighbouring slices are joined, so the
 * timeline's size is bounded however long the input is.
 */
#ifndef SPANBPF_PROFILE_TIMELINE_H
#define SPANBPF_PROFILE_TIMELINE_H

#include "profile/annotations.h"
#include "profile/select.h"
#include "profile/slice_notes.h"

#define TIMELINE_SLICES_MAX 240
#define TIMELINE_SLICES_MIN 4 /* this many are kept even if they exceed the limit on entries */
#define TIMELINE_ENTRIES_MAX 200000
#define TIMELINE_ANNOTATIONS_MAX 1000

struct timeline_slice {
	int64_t start_unix_nanos, end_unix_nanos;
	int64_t windows;
	int64_t gap_nanos; /* the part of its time that no window covers */
	struct slice_notes notes;
	/* Packed, in the order of their paths. timeline_next reads them. */
	char *entries;
	size_t entry_count, entry_bytes;
};

/* All zeros is an empty timeline. */
struct timeline {
	struct timeline_slice slices[TIMELINE_SLICES_MAX + 1]; /* in order of time */
	size_t count;
	struct annotations annotations; /* the caller adds all but the gaps inside a slice that the
			       timeline has joined */
	size_t entries_max;		/* 0 means TIMELINE_ENTRIES_MAX */
	const struct pruning
		*pruning; /* of the merged profile, or NULL; timeline_next applies it */
};

/* `sum_indexes` is the array that merger_add returned for this window, or NULL if the sum has the
 * same indexes. */
int timeline_add(struct timeline *timeline, const struct profile *window,
		 const uint32_t *sum_indexes, struct error *error);

/* One path's values in one slice. Start with all zeros. */
struct timeline_entry {
	uint32_t path;	    /* in the merged profile; 0 if it has been pruned away */
	struct path values; /* only its columns and its histogram are used, and it owns nothing */
	quantity optional[METRIC_OPTIONAL_KINDS];
	size_t offset; /* of the next entry */
};

/* Reads the next entry. Returns false after the last. */
bool timeline_next(const struct timeline *timeline, const struct timeline_slice *slice,
		   struct timeline_entry *entry);
/* How many of its blames and calls a slice may have, now that the timeline is this long. */
size_t timeline_blames_max(const struct timeline *timeline);
size_t timeline_calls_max(const struct timeline *timeline);
/* Returns the index that a path has after the pruning, or 0 if it is gone. */
uint32_t timeline_path(const struct timeline *timeline, uint32_t path);
void timeline_release(struct timeline *timeline);

#endif
