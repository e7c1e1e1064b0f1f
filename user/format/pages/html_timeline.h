/* SPDX-License-Identifier: MIT */
/* Writes the part of a page's data that changes with time: its slices and its annotations. */
#ifndef SPANBPF_FORMAT_PAGES_HTML_TIMELINE_H
#define SPANBPF_FORMAT_PAGES_HTML_TIMELINE_H

#include "format/format.h"
#include "json/writer.h"

void html_timeline_write(struct json_writer *json, const struct profile *profile,
			 const struct view *view);

#endif
