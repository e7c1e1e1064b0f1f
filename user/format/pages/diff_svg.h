/* SPDX-License-Identifier: MIT */
/* Writes a comparison as a flame graph, in red for what grew and blue for what shrank. */
#ifndef SPANBPF_FORMAT_PAGES_DIFF_SVG_H
#define SPANBPF_FORMAT_PAGES_DIFF_SVG_H

#include "format/format.h"

comparison_writer diff_svg_write;

#endif
