/* SPDX-License-Identifier: MIT */
/* An annotation is something to show on a timeline: what happened, and when. */
#ifndef SPANBPF_PROFILE_ANNOTATIONS_H
#define SPANBPF_PROFILE_ANNOTATIONS_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

enum annotation_kind {
	ANNOTATION_GAP, /* a time that no window covers */
	ANNOTATION_LOSS,
	ANNOTATION_FINDING,
	ANNOTATION_START,
	ANNOTATION_DEATH,
	ANNOTATION_DUMP,
	ANNOTATION_KINDS
};

extern const char *const annotation_kind_names[ANNOTATION_KINDS];

struct annotation {
	enum annotation_kind kind;
	int64_t start_unix_nanos, end_unix_nanos;
	int64_t count; /* how many annotations were joined in it */
	/* The amount lost, or a finding's time: their sum, and that of the one whose text it has.
	 */
	double amount, largest;
	/* Only annotations with the same subject are joined: a loss's cause, or a finding's span
	 * and cause. */
	const char *subject;
	const char *text;
};

/* The list owns the texts. All zeros is an empty one. */
struct annotations {
	struct annotation *items;
	size_t count, capacity;
};

/* A NULL text is an empty one, and a count of 0 stands for a single annotation. */
int annotations_add(struct annotations *annotations, struct annotation annotation,
		    struct error *error);
int annotations_add_all(struct annotations *into, const struct annotations *from,
			struct error *error);
/* Adds a gap, unless the time between is too short to be one. */
int annotations_add_gap(struct annotations *annotations, int64_t start_unix_nanos,
			int64_t end_unix_nanos, struct error *error);
/* Joins like annotations that are near in time, and then drops the least findings, until `most` are
 * left.
 */
void annotations_thin(struct annotations *annotations, size_t most);
void annotations_release(struct annotations *annotations);

#endif
