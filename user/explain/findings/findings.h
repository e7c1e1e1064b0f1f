/* SPDX-License-Identifier: MIT */
/* --why: what most needs explaining in a profile, in a few sentences. */
#ifndef SPANBPF_EXPLAIN_FINDINGS_FINDINGS_H
#define SPANBPF_EXPLAIN_FINDINGS_FINDINGS_H

#include "explain/findings/finding.h"
#include "profile/annotations.h"

/* Ignores labels and time spent waiting for work. The profile is left unchanged. */
int findings_make(struct findings *findings, struct profile *profile, struct error *error);
/* Says why there is no finding, or returns "" if there is one. */
const char *findings_verdict(const struct findings *findings);
/* A numbered list, wrapped if `columns` is not 0. */
void findings_write(FILE *out, const struct findings *findings, size_t columns);

/* Recommends --why if a path's longest call is far above its p99; else it is empty. */
struct caption findings_hint(const struct profile *profile);

/* Text that is the same for a finding of the same span and cause in any other window. */
struct caption findings_subject(const struct finding *finding);
/* Adds an annotation for each of a window's losses, and, if `why`, for each of its findings. */
int findings_annotate_window(struct annotations *annotations, struct profile *window, bool why,
			     struct error *error);

#endif
