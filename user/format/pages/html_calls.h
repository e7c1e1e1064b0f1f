/* SPDX-License-Identifier: MIT */
/* Writes the page's data on single calls, blame and findings, already put into words. */
#ifndef SPANBPF_FORMAT_PAGES_HTML_CALLS_H
#define SPANBPF_FORMAT_PAGES_HTML_CALLS_H

#include "explain/findings/findings.h"
#include "json/writer.h"

/* Adds members to the open object. `findings` may be NULL. */
int html_calls_write(struct json_writer *json, const struct profile *profile,
		     const struct findings *findings, struct error *error);

#endif
