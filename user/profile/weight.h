/* SPDX-License-Identifier: MIT */
/*
 * Prepares one metric for a flame graph: each path's own value, and its value with its descendants.
 */
#ifndef SPANBPF_PROFILE_WEIGHT_H
#define SPANBPF_PROFILE_WEIGHT_H

#include "profile/walk.h"

struct weights {
	quantity *self;	     /* by path; never negative */
	quantity *inclusive; /* by path; the root's entry is the sum of the whole tree */
	struct walk walk;
};

enum weight_order {
	WEIGHT_BY_NAME,
	WEIGHT_BY_SIZE
};

/* Net and exclusive time give the same weights. `whole` rounds each own value to an integer. */
int weights_build(struct weights *weights, const struct profile *profile, enum metric metric,
		  enum weight_order order, bool whole, struct error *error);
void weights_release(struct weights *weights);

/* Integer weights for one time column, followed by each optional column that the profile has. */
struct weight_set {
	enum metric metrics[1 + METRIC_OPTIONAL_KINDS];
	struct weights weights[1 + METRIC_OPTIONAL_KINDS];
	size_t count;
};

/*
 * The time column is total time if `wanted` is METRIC_TOTAL, and otherwise net time. Call
 * weight_set_release even after a failure.
 */
int weight_set_build(struct weight_set *set, const struct profile *profile, enum metric wanted,
		     struct error *error);
void weight_set_release(struct weight_set *set);

#endif
