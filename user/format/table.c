/* SPDX-License-Identifier: MIT */
#include "format/table.h"

#include "base/text.h"

#define WIDTH_MIN 4
#define WIDTH_SQUEEZED 24
#define WIDTH_MAX 80
/* Deeper paths show their depth as a number instead of being pushed off the page. */
#define INDENT_DEPTH_MAX 24

static size_t write_indent(FILE *out, const struct path *path, size_t width)
{
	size_t most = width / 3 < INDENT_DEPTH_MAX ? width / 3 : INDENT_DEPTH_MAX;
	char indent[2 * INDENT_DEPTH_MAX + 16];
	int length;

	if (path->depth - 1 <= most)
		length = snprintf(indent, sizeof(indent), "%*s", 2 * (int)(path->depth - 1), "");
	else
		length = snprintf(indent, sizeof(indent), "%*u> ", 2 * (int)most, path->depth);
	if (out)
		fputs(indent, out);
	return (size_t)length;
}

size_t table_name_width(const struct profile *profile, const struct walk *walk, size_t columns,
			size_t other_columns)
{
	size_t room = !columns					 ? WIDTH_MAX
		      : columns > other_columns + WIDTH_SQUEEZED ? columns - other_columns
								 : WIDTH_SQUEEZED;
	size_t width = WIDTH_MIN;

	for (size_t step = 0; step < walk->count && width < room; step++) {
		const struct path *path = &profile->paths[walk->order[step]];
		size_t needed =
			write_indent(NULL, path, room) + text_write_clipped(NULL, path->name, room);
		size_t for_indent = 3UL * (path->depth - 1);

		needed = needed > for_indent ? needed : for_indent;
		width = needed > width ? needed : width;
	}
	return width < room ? width : room;
}

void table_write_name(FILE *out, const struct path *path, size_t width, bool clip)
{
	size_t used = write_indent(out, path, width);

	if (clip && used + text_write_clipped(NULL, path->name, SIZE_MAX) > width) {
		used += text_write_clipped(out, path->name,
					   width > used + 2 ? width - used - 2 : 0) +
			2;
		fputs("..", out);
	} else {
		used += text_write_clipped(out, path->name, SIZE_MAX);
	}
	fprintf(out, "%*s", used < width ? (int)(width - used) : 0, "");
}
