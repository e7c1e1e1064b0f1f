/* SPDX-License-Identifier: MIT */
/* Predicts a path's tail without one of its causes. */
#ifndef SPANBPF_EXPLAIN_FINDINGS_GAIN_H
#define SPANBPF_EXPLAIN_FINDINGS_GAIN_H

#include "explain/caption.h"

/* All zeros if there is no prediction. */
struct gain {
	enum percentile percentile;
	double now_nanos, predicted_nanos;
};

/* `shortened` has the time that each slow call would have taken. This sorts it. */
struct gain gain_of_slow_calls(const struct path *path, double calls, double *shortened,
			       size_t count);
/* For a cause that takes about the same share of every long call. */
struct gain gain_of_share(const struct path *path, double share);
/* Appends a sentence, if there is a prediction. */
void gain_describe(struct caption *text, const struct path *path, struct gain gain);

#endif
