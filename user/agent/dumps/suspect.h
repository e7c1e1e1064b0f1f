/* SPDX-License-Identifier: MIT */
/* Which span a dump should name. It is shown windows, and keeps the best evidence in them. */
#ifndef SPANBPF_AGENT_DUMPS_SUSPECT_H
#define SPANBPF_AGENT_DUMPS_SUSPECT_H

#include "agent/dumps/reason.h"
#include "explain/caption.h"

/* All zeros but for `reason` is a new one. */
struct suspect {
	const json_t *reason;
	int rank; /* of the kind of evidence; higher is better, and 0 is none */
	quantity score;
	json_t *found; /* `path` and `text`; the caller's to release */
};

void suspect_consider(struct suspect *suspect, const struct profile *window);
/* A path's names, outermost first. */
json_t *suspect_path(const struct profile *window, uint32_t index);

#endif
