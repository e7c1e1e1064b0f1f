/* SPDX-License-Identifier: MIT */
/*
 * Writes one page that needs no other file. Its scripts draw it from JSON that is embedded in it.
 */
#ifndef SPANBPF_FORMAT_PAGES_HTML_H
#define SPANBPF_FORMAT_PAGES_HTML_H

#include "format/format.h"

format_writer html_write;

#endif
