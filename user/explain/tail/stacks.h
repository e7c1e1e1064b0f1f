/* SPDX-License-Identifier: MIT */
/* Puts into words the stack that most of some samples share. */
#ifndef SPANBPF_EXPLAIN_TAIL_STACKS_H
#define SPANBPF_EXPLAIN_TAIL_STACKS_H

#include "explain/caption.h"

/* Start with all zeros, and free `items`. Each points to an item of a slow call's `ran`. */
struct stacks {
	struct stack_cursor {
		const struct blame *sample;
		const char *next; /* the next name of its path, and then of its functions */
		bool is_on_line;
	} * items;
	size_t count, capacity;
	double nanos;
};

/* The line of spans and functions that holds most of the samples. */
struct stack_line {
	struct words_text span; /* "" if no span does */
	size_t span_depth;
	struct caption functions; /* from the first that ordinary calls hardly run; it may be "" */
	bool is_unusual;
	const char *syscall; /* or "" */
	double nanos;
};

int stacks_add(struct stacks *stacks, const struct blame *sample, struct error *error);
/* Finds the largest line, and takes its samples away, so that the next call finds another. */
int stacks_take_line(struct stacks *stacks, struct stack_line *line, struct error *error);

#endif
