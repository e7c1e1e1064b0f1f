/* SPDX-License-Identifier: MIT */
/* Says in a sentence where the time of some slow calls went. */
#ifndef SPANBPF_EXPLAIN_EXPLAIN_H
#define SPANBPF_EXPLAIN_EXPLAIN_H

#include "explain/caption.h"

/* Start with all zeros. Time spent waiting for work is left out. */
struct explanation {
	size_t calls;
	/* The time of all the calls, and of those whose time is split by scheduler state. */
	double nanos, split_nanos;
	double on_cpu_nanos;
	struct blame_list absences; /* where they were off their CPUs */
	struct blame_list held_up;  /* the part of that which another thread ended */
	struct blame_list behind, cpu_taken_by, spans;
};

int explanation_add(struct explanation *explanation, const struct slow_call *slow,
		    struct error *error);
/* "94% blocked in GET > lock, behind PUT > flush in fsync"; empty if nothing is known. */
struct caption explanation_text(const struct explanation *explanation);
void explanation_release(struct explanation *explanation);

/* The same, for one call. */
int explain_call(const struct slow_call *slow, struct caption *text, struct error *error);

#endif
