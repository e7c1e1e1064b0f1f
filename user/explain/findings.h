/* SPDX-License-Identifier: MIT */
/* --why: what most needs explaining in a profile, in a few sentences. */
#ifndef SPANBPF_EXPLAIN_FINDINGS_H
#define SPANBPF_EXPLAIN_FINDINGS_H

#include "explain/caption.h"

#define FINDINGS_MAX 6

/* The largest is first. */
struct findings {
	struct finding {
		quantity nanos; /* the time that it accounts for */
		struct caption text;
	} items[FINDINGS_MAX];
	size_t count;
	struct caption running; /* where the CPU time goes, or empty; this is not a fault */
};

/* Ignores labels and time spent waiting for work. The profile is left unchanged. */
int findings_make(struct findings *findings, struct profile *profile, struct error *error);
/* A numbered list, wrapped if `columns` is not 0. */
void findings_write(FILE *out, const struct findings *findings, size_t columns);

/* Recommends --why if a path's longest call is far above its p99; else it is empty. */
struct caption findings_hint(const struct profile *profile);

#endif
