/* SPDX-License-Identifier: MIT */
/* Says in a sentence where the time of some slow calls went. */
#ifndef SPANBPF_EXPLAIN_EXPLAIN_H
#define SPANBPF_EXPLAIN_EXPLAIN_H

#include "explain/caption.h"

/* All zeros is an empty one. Waiting for work is left out. */
struct explanation {
	size_t calls;
	double nanos, split_nanos; /* of them all, and of those that have the scheduler's split */
	double on_cpu_nanos;
	struct blame_list absences; /* where they were off their CPUs */
	struct blame_list held_up;  /* those of the absences that another thread ended */
	struct blame_list behind, spans;
};

int explanation_add(struct explanation *explanation, const struct slow_call *slow,
		    struct error *error);
/* "94% blocked in GET > lock, behind PUT > flush in fsync"; empty if nothing is known. */
struct caption explanation_text(const struct explanation *explanation);
void explanation_release(struct explanation *explanation);

/* The same, for one call. */
int explain_call(const struct slow_call *slow, struct caption *text, struct error *error);

#endif
