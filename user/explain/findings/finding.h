/* SPDX-License-Identifier: MIT */
/* A finding is a span that suffers, and one cause. */
#ifndef SPANBPF_EXPLAIN_FINDINGS_FINDING_H
#define SPANBPF_EXPLAIN_FINDINGS_FINDING_H

#include "explain/findings/gain.h"
#include "profile/lookup.h"

#define FINDINGS_MAX 6

struct finding {
	struct path_text span;
	const char *cause; /* its name in the JSON */
	quantity nanos;	   /* the time that it accounts for */
	double share, unexplained_share;
	struct culprit culprit;
	struct gain gain;
	struct caption text;
};

/* The one that harms most is first. */
struct findings {
	struct finding items[FINDINGS_MAX];
	size_t count;
	bool has_kernel_facts;
	/* Where the time goes in all calls. These are no faults, and may be empty. */
	struct caption blocked, running;
};

#endif
