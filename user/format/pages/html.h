/* SPDX-License-Identifier: MIT */
/*
 * Writes one page that needs no other file. Its scripts draw it from JSON that is embedded in it.
 */
#ifndef SPANBPF_FORMAT_PAGES_HTML_H
#define SPANBPF_FORMAT_PAGES_HTML_H

#include "format/format.h"

format_writer html_write;
/* Writes only the JSON of that page, which the agent's page fetches when it has changed. */
format_writer html_write_data;
comparison_writer html_write_comparison;

#endif
