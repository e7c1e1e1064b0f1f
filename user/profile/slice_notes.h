/* SPDX-License-Identifier: MIT */
/* The blame and the slow calls of one slice of a timeline. Both lists are bounded. */
#ifndef SPANBPF_PROFILE_SLICE_NOTES_H
#define SPANBPF_PROFILE_SLICE_NOTES_H

#include "profile/profile.h"

/* All zeros is an empty one. Paths are those of the merged profile. */
struct slice_notes {
	struct slice_blame {
		uint32_t path;
		struct words *text; /* one word */
		double nanos;
	} * blames; /* largest first */
	size_t blame_count, blame_capacity;
	struct slice_call {
		uint32_t path;
		uint32_t rank; /* how many of the path's calls are longer */
		struct call call;
	} * calls; /* each path's longest, then each path's second, and so on */
	size_t call_count, call_capacity;
};

/* `sum_indexes` is as for timeline_add. Call slice_notes_trim afterwards. */
int slice_notes_add(struct slice_notes *notes, const struct profile *window,
		    const uint32_t *sum_indexes, size_t calls_max, struct error *error);
/* Call slice_notes_trim afterwards. */
int slice_notes_join(struct slice_notes *into, const struct slice_notes *from, struct error *error);
/* Adds up equal blame, puts both lists in order, and cuts their ends off. */
void slice_notes_trim(struct slice_notes *notes, size_t blames_max, size_t calls_max);
void slice_notes_release(struct slice_notes *notes);

#endif
