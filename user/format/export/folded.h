/* SPDX-License-Identifier: MIT */
/* Writes folded stacks, for flamegraph.pl. The format has no quoting, so some names are changed. */
#ifndef SPANBPF_FORMAT_EXPORT_FOLDED_H
#define SPANBPF_FORMAT_EXPORT_FOLDED_H

#include "format/format.h"

/* Each line is "a;b;c VALUE", where the value leaves out the path's children. */
format_writer folded_write;
/* Each line is "a;b;c OLD NEW". */
comparison_writer diff_folded_write;

#endif
