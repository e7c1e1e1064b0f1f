/* SPDX-License-Identifier: MIT */
/* What the searches for each kind of finding share. */
#ifndef SPANBPF_EXPLAIN_FINDINGS_FINDER_H
#define SPANBPF_EXPLAIN_FINDINGS_FINDER_H

#include "explain/findings/finding.h"

/* These limit each kind of finding, so that none crowds the others out. */
#define TAILS_MAX 4
#define EACH_KIND_MAX (FINDINGS_MAX / 2)

struct finder {
	struct profile *profile; /* a copy, with no labels or waits */
	struct findings tails, hangs_and_queues, steady;
	struct findings blocked, running; /* the parts of those two captions */
	struct blame_list in_slow_calls;  /* their absences, by path and activity */
	quantity whole_nanos;
	quantity
		*call_nanos; /* each path's total with its children's, once its times are its own */
	struct error *error;
};

/* The text starts with the path's name and a colon. */
struct finding finder_start(const struct finder *finder, uint32_t index, const char *cause,
			    quantity nanos);
/* Inserts the finding if it is among the `most` largest. */
void finder_rank(struct findings *findings, size_t most, const struct finding *finding);

/* These two need each path's times to include its children's. */
int tails_find(struct finder *finder);
void queues_find(struct finder *finder, uint32_t index);
/* These two are called for each span, when a path's times are its own. */
void hangs_find(struct finder *finder, uint32_t index);
void steady_find(struct finder *finder, uint32_t index);

#endif
