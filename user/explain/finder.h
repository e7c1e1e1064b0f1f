/* SPDX-License-Identifier: MIT */
/* What the searches for each kind of finding share. */
#ifndef SPANBPF_EXPLAIN_FINDER_H
#define SPANBPF_EXPLAIN_FINDER_H

#include "explain/findings.h"

/* Limits each kind of finding, so that none crowds the others out. */
#define EACH_KIND_MAX (FINDINGS_MAX / 2)

struct finder {
	struct profile *profile; /* a copy, with no labels or waits */
	struct findings tails, others, running;
	struct blame_list explained; /* the absences of slow calls */
	quantity whole_nanos;
	struct error *error;
};

/* Inserts the finding if it is among the `most` largest. */
void finder_rank(struct findings *findings, size_t most, const struct finding *finding);

/* These two need each path's times to include its children's. */
int tails_find(struct finder *finder);
int queues_find(struct finder *finder);
/* These two are called for each span, when a path's times are its own. */
void hangs_find(struct finder *finder, uint32_t index);
void bulk_find(struct finder *finder, uint32_t index);

#endif
