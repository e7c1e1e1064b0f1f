/* SPDX-License-Identifier: MIT */
/* A tree as text: names indented by depth, then columns of figures. */
#ifndef SPANBPF_FORMAT_TEXT_TABLE_H
#define SPANBPF_FORMAT_TEXT_TABLE_H

#include "profile/walk.h"

#include <stdio.h>

#define TABLE_COLUMNS_MAX (16 + METRIC_OPTIONAL_KINDS)

struct table {
	const struct profile *profile;
	struct walk walk; /* the rows */
	const char *const *titles;
	size_t column_count;
	/* The columns that are left out, in this order, when the terminal is narrow. */
	const size_t *least_needed;
	size_t least_needed_count;
	/* A column that is "-" or empty in every row is left out. */
	struct quantity_text (*cell)(const void *context, uint32_t index, size_t column);
	const void *context;
	/* Ends each row with what blocked that path of `profile`, if anything did. */
	const char *blame_title;
};

/* `columns` is the terminal's width. With 0, nothing is cut or left out for room. */
void table_write(FILE *out, const struct table *table, size_t columns);

/* Fills `width` columns. A name that is too long is cut if `clip`, and overflows if not. */
void table_write_name(FILE *out, const struct path *path, const char *prefix, size_t width,
		      bool clip);

#endif
