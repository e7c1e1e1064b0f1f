/* SPDX-License-Identifier: MIT */
/* The page's data on single calls, blame and findings, already put into words. */
#ifndef SPANBPF_FORMAT_PAGES_HTML_CALLS_H
#define SPANBPF_FORMAT_PAGES_HTML_CALLS_H

#include "explain/findings.h"

/* Writes more members of an object. `findings` may be NULL. */
int html_calls_write(FILE *out, const struct profile *profile, const struct findings *findings,
		     struct error *error);

#endif
