/* SPDX-License-Identifier: MIT */
/* The formats of a comparison. */
#ifndef SPANBPF_FORMAT_DIFF_H
#define SPANBPF_FORMAT_DIFF_H

#include "format/format.h"
#include "profile/compare.h"

comparison_writer diff_table_write, diff_json_write, diff_folded_write, diff_svg_write;

/* "+12.5%", or "-" for NAN. */
struct quantity_text diff_percent(double percent);
/* A time, or "-" for NAN. */
struct quantity_text diff_time(double nanos);

#endif
