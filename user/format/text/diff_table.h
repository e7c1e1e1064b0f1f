/* SPDX-License-Identifier: MIT */
/* Writes a comparison as a tree. Among siblings, the largest change in the metric comes first. */
#ifndef SPANBPF_FORMAT_TEXT_DIFF_TABLE_H
#define SPANBPF_FORMAT_TEXT_DIFF_TABLE_H

#include "format/format.h"
#include "profile/compare.h"

comparison_writer diff_table_write;

/* "+12.5%", or "-" for NAN. */
struct quantity_text diff_percent(double percent);
/* The verdict in a word that suits the statistic. */
const char *diff_verdict(const struct comparison *comparison, enum verdict verdict);

#endif
