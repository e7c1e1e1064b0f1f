/* SPDX-License-Identifier: MIT */
/* Predicts a path's tail without the largest cause of its slow calls. */
#ifndef SPANBPF_EXPLAIN_GAIN_H
#define SPANBPF_EXPLAIN_GAIN_H

#include "explain/explain.h"
#include "profile/call_list.h"

/* Appends a sentence, unless the gain is small. `list` has the calls that `explanation` adds up. */
int gain_describe(struct caption *text, const struct profile *profile, uint32_t index,
		  const struct explanation *explanation, const struct call_list *list,
		  struct error *error);

#endif
