/* SPDX-License-Identifier: MIT */
/* The first column of a tree in a terminal: names, indented by depth. */
#ifndef SPANBPF_FORMAT_TABLE_H
#define SPANBPF_FORMAT_TABLE_H

#include "profile/walk.h"

#include <stdio.h>

/* How wide the column should be, beside `other_columns` in a terminal of `columns` (0: none). */
size_t table_name_width(const struct profile *profile, const struct walk *walk, size_t columns,
			size_t other_columns);

/* Fills `width` columns. A name that is too long is cut if `clip`, and overflows if not. */
void table_write_name(FILE *out, const struct path *path, size_t width, bool clip);

#endif
