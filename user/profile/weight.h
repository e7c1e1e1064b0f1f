/* SPDX-License-Identifier: MIT */
/* One metric as flame graphs need it: each path's own share, and its width with all below it. */
#ifndef SPANBPF_PROFILE_WEIGHT_H
#define SPANBPF_PROFILE_WEIGHT_H

#include "profile/walk.h"

struct weights {
	quantity *self;	     /* by path; never negative */
	quantity *inclusive; /* by path; the root's is the whole */
	struct walk walk;
};

enum weight_order {
	WEIGHT_BY_NAME,
	WEIGHT_BY_SIZE
};

/* Net and exclusive time give the same weights. `whole` rounds each share to an integer. */
int weights_build(struct weights *weights, const struct profile *profile, enum metric metric,
		  enum weight_order order, bool whole, struct error *error);
void weights_release(struct weights *weights);

/* A time, then each optional column that the profile has, as whole numbers. */
struct weight_set {
	enum metric metrics[1 + METRIC_OPTIONAL_KINDS];
	struct weights weights[1 + METRIC_OPTIONAL_KINDS];
	size_t count;
};

/* The time is total if `wanted` is, and else net. Call weight_set_release even on failure. */
int weight_set_build(struct weight_set *set, const struct profile *profile, enum metric wanted,
		     struct error *error);
void weight_set_release(struct weight_set *set);

#endif
