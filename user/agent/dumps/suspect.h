/* SPDX-License-Identifier: MIT */
/* Chooses the span that a dump names as its likely cause, from the best evidence in its windows. */
#ifndef SPANBPF_AGENT_DUMPS_SUSPECT_H
#define SPANBPF_AGENT_DUMPS_SUSPECT_H

#include "agent/dumps/reason.h"
#include "explain/caption.h"

/* Start with `reason` set and the rest zero. */
struct suspect {
	const json_t *reason;
	int rank; /* of the kind of evidence; higher is better, and 0 is none */
	quantity score;
	json_t *found; /* has `path` and `text`; the caller releases it */
};

void suspect_consider(struct suspect *suspect, const struct profile *window);
/* Returns a list of the names along a path, outermost first. */
json_t *suspect_path(const struct profile *window, uint32_t index);

#endif
