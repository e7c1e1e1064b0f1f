/* SPDX-License-Identifier: MIT */
/* The part of the page's data that has source lines, and says which frames are inlined or the
 * kernel's. */
#ifndef SPANBPF_FORMAT_PAGES_HTML_SOURCES_H
#define SPANBPF_FORMAT_PAGES_HTML_SOURCES_H

#include "profile/profile.h"
#include "json/writer.h"

/* Adds members to the open object. */
int html_sources_write(struct json_writer *json, const struct profile *profile,
		       struct error *error);

#endif
