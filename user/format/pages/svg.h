/* SPDX-License-Identifier: MIT */
/* Writes a flame graph. A frame's colour comes from its name, and its tooltip has its figures. */
#ifndef SPANBPF_FORMAT_PAGES_SVG_H
#define SPANBPF_FORMAT_PAGES_SVG_H

#include "format/format.h"

format_writer svg_write;

#endif
