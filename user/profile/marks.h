/* SPDX-License-Identifier: MIT */
/* A mark is something to show on a timeline: what happened, and when. */
#ifndef SPANBPF_PROFILE_MARKS_H
#define SPANBPF_PROFILE_MARKS_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

enum mark_kind {
	MARK_GAP, /* a time that no window covers */
	MARK_LOSS,
	MARK_FINDING,
	MARK_START,
	MARK_DEATH,
	MARK_DUMP,
	MARK_KINDS
};

extern const char *const mark_kind_names[MARK_KINDS];

struct mark {
	enum mark_kind kind;
	int64_t start_unix_nanos, end_unix_nanos;
	int64_t count; /* how many marks were joined in it */
	/* The amount lost, or a finding's time: their sum, and that of the one whose text it has.
	 */
	double amount, largest;
	/* Only marks with the same subject are joined: a loss's cause, or a finding's span and
	 * cause. */
	const char *subject;
	const char *text;
};

/* The list owns the texts. All zeros is an empty one. */
struct marks {
	struct mark *items;
	size_t count, capacity;
};

/* A NULL text is an empty one, and a count of 0 stands for a single mark. */
int marks_add(struct marks *marks, struct mark mark, struct error *error);
int marks_add_all(struct marks *into, const struct marks *from, struct error *error);
/* Adds a gap, unless the time between is too short to be one. */
int marks_add_gap(struct marks *marks, int64_t start_unix_nanos, int64_t end_unix_nanos,
		  struct error *error);
/* Joins like marks that are near in time, and then drops the least findings, until `most` are left.
 */
void marks_thin(struct marks *marks, size_t most);
void marks_release(struct marks *marks);

#endif
