/* SPDX-License-Identifier: MIT */
/* Finds all the causes of some slow calls. */
#ifndef SPANBPF_EXPLAIN_TAIL_EXPLAIN_H
#define SPANBPF_EXPLAIN_TAIL_EXPLAIN_H

#include "explain/tail/tail.h"

/* A smaller cause is not mentioned beside a larger one. */
#define EXPLAIN_SHARE_MIN 0.15

/* Fills in the rest of the tail. The caller releases it, even on failure. */
int explain_tail(struct tail *tail, struct error *error);
/* Appends "94% blocked in GET > lock, behind PUT > flush in fsync". */
void explain_cause(struct caption *text, const char *separator, const struct tail *tail,
		   const struct tail_cause *cause);
/* Appends a share that no cause accounts for, unless it is small. */
void explain_rest(struct caption *text, const char *separator, double share);

/* Says in a sentence where one call's time went. The text is empty if nothing is known. */
int explain_call(const struct profile *profile, const struct slow_call *slow, struct caption *text,
		 struct error *error);

#endif
