/* SPDX-License-Identifier: MIT */
/*
 * What samples found at each line of a function. The amounts are weights: an output divides a
 * path's values among its lines in these proportions, so that the lines add up to the path.
 */
#ifndef SPANBPF_PROFILE_LINES_H
#define SPANBPF_PROFILE_LINES_H

#include "base/words.h"
#include "profile/metric.h"

#define LINES_MAX 65536 /* in one list */

enum amount {
	AMOUNT_RUNNING,
	AMOUNT_BLOCKED,
	AMOUNT_ALLOCATIONS,
	AMOUNT_ALLOCATED,
	AMOUNT_IN_USE, /* a level, and not a sum over time */
	AMOUNT_KINDS
};

extern const char *const amount_names[AMOUNT_KINDS];

struct amounts {
	double of[AMOUNT_KINDS];
};

struct source_line {
	struct words *file; /* one word; NULL if the line is not known */
	uint32_t number;
};

struct line_list {
	struct line_cost {
		struct source_line line; /* the list holds a reference to the file */
		struct amounts amounts;
	} * items; /* in order of number */
	size_t count, capacity;
};

enum line_role {
	LINES_OWN,   /* the lines of this path's function at which its own cost arose */
	LINES_CALLS, /* the lines of its parent's function from which it was called */
	LINE_ROLES
};

extern const char *const line_role_names[LINE_ROLES];

struct lines {
	struct line_list lists[LINE_ROLES];
};

void amounts_add(struct amounts *into, const struct amounts *from, double factor);
/* Returns a bit for each amount by which a metric is divided among lines. */
unsigned int amounts_of_metric(enum metric metric);

/* NULL is a path with no lines. These allocate `*lines` if need be, and pass over an unknown line.
 */
int lines_add(struct lines **lines, enum line_role role, struct source_line line,
	      const struct amounts *amounts, struct error *error);
int lines_merge(struct lines **into, const struct lines *from, struct error *error);
/* Multiplies the amounts that are sums by one factor, and the level by another. */
void lines_scale(struct lines *lines, double flows, double level);
void lines_free(struct lines *lines);
const struct line_list *lines_list(const struct lines *lines, enum line_role role);

/* Goes through a list's lines, as they divide the stretch from 0 to 1 among them for one metric. */
struct line_cursor {
	const struct line_list *list;
	size_t next;
	unsigned int amounts;
	double weight, passed;
	struct source_line line; /* unknown if the list is empty */
	double end;		 /* of that line's part; exactly 1 for the last */
};

/* Starts at the first line. If no line has any weight for the metric, the first line has it all. */
struct line_cursor line_cursor_start(const struct line_list *list, enum metric metric);
/* Returns false, and stays, at the last line. */
bool line_cursor_advance(struct line_cursor *cursor);

#endif
