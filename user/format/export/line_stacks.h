/* SPDX-License-Identifier: MIT */
/*
 * Divides a path's own value among stacks of lines, for formats in which each frame has one line.
 * A profile knows how each frame's value falls on its lines, but not which lines went together. So
 * any division will do that gives every line of every frame its share.
 */
#ifndef SPANBPF_FORMAT_EXPORT_LINE_STACKS_H
#define SPANBPF_FORMAT_EXPORT_LINE_STACKS_H

#include "profile/profile.h"

/* Start with all zeros. */
struct line_stack {
	struct stack_frame {
		uint32_t path;
		struct line_cursor cursor;
	} * frames; /* from the innermost */
	size_t depth, capacity;
	double start, end; /* this stack's part of the stretch from 0 to 1 */
};

/* Moves to a path's first stack for a metric. */
int line_stack_start(struct line_stack *stack, const struct profile *profile, uint32_t path,
		     enum metric metric, struct error *error);
/* Returns false after the last stack. */
bool line_stack_advance(struct line_stack *stack);
/* True if no frame has more than one line, so that all metrics have the same single stack. */
bool line_stack_is_only(const struct line_stack *stack);

struct file_line {
	const char *file; /* NULL if it is not known */
	uint32_t number;
};

/* The cursor's line, or else the site of the path in whose function that line is. */
struct file_line line_or_site(const struct line_cursor *cursor, const struct path *path);
/* The part of a whole number between two points of the stretch. Such parts add up exactly. */
quantity part_between(quantity whole, double start, double end);

#endif
