/* SPDX-License-Identifier: MIT */
#include "format/text/table.h"

#include "base/text.h"
#include "explain/caption.h"
#include "profile/lookup.h"

#include <string.h>

#define WIDTH_MIN 4
#define WIDTH_SQUEEZED 24
#define WIDTH_MAX 80
#define BLAME_WIDTH_MIN 28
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

static size_t name_width(const struct profile *profile, const struct walk *walk, size_t columns,
			 size_t other_columns)
{
	size_t room = !columns					 ? WIDTH_MAX
		      : columns > other_columns + WIDTH_SQUEEZED ? columns - other_columns
								 : WIDTH_SQUEEZED;
	size_t width = WIDTH_MIN;

	for (size_t step = 0; step < walk->count && width < room; step++) {
		const struct path *path = &profile->paths[walk->order[step]];
		size_t needed = write_indent(NULL, path, room) +
				text_write_clipped(NULL, path->title, room) +
				strlen(source_mark(path->source));
		size_t for_indent = 3UL * (path->depth - 1);

		needed = needed > for_indent ? needed : for_indent;
		width = needed > width ? needed : width;
	}
	return width < room ? width : room;
}

void table_write_name(FILE *out, const struct path *path, const char *prefix, size_t width,
		      bool clip)
{
	size_t used = write_indent(out, path, width);

	used += text_write_clipped(out, prefix, SIZE_MAX) + strlen(source_mark(path->source));
	if (clip && used + text_write_clipped(NULL, path->title, SIZE_MAX) > width) {
		used += text_write_clipped(out, path->title,
					   width > used + 2 ? width - used - 2 : 0) +
			2;
		fputs("..", out);
	} else {
		used += text_write_clipped(out, path->title, SIZE_MAX);
	}
	fprintf(out, "%s%*s", source_mark(path->source), used < width ? (int)(width - used) : 0,
		"");
}

static size_t column_width(const struct table *table, size_t column)
{
	size_t width = 0;

	for (size_t step = 0; step < table->walk.count; step++) {
		struct quantity_text text =
			table->cell(table->context, table->walk.order[step], column);

		if (strcmp(text.text, "-") != 0 && strlen(text.text) > width)
			width = strlen(text.text);
	}
	if (!width)
		return 0;
	return 2 + (width > strlen(table->titles[column]) ? width : strlen(table->titles[column]));
}

/* An empty cell, which only the last column has, leaves no blanks at the end of the line. */
static void write_cell(FILE *out, const char *text, size_t width, const char *blame)
{
	if (width && (text[0] || blame[0]))
		fprintf(out, "%*s", (int)width, text);
}

static void end_row(FILE *out, const char *blame, size_t room)
{
	if (blame[0]) {
		fputs("  ", out);
		text_write_clipped(out, blame, room - 2);
	}
	putc('\n', out);
}

static bool is_blamed(const struct path *path)
{
	return !path->hidden && path->notes && path->notes->blocked_by.count;
}

static bool has_blame(const struct table *table)
{
	for (size_t step = 0; step < table->walk.count; step++)
		if (is_blamed(&table->profile->paths[table->walk.order[step]]))
			return true;
	return false;
}

/* For a terminal that has no room for the column. A parent would repeat its children. */
static void write_blame_below(FILE *out, const struct table *table)
{
	for (size_t step = 0; step < table->walk.count; step++) {
		uint32_t index = table->walk.order[step];
		bool innermost = is_blamed(&table->profile->paths[index]);
		struct caption line = { "" };

		profile_for_each_child(child, table->profile, index)
			innermost &= !is_blamed(&table->profile->paths[child]);
		if (innermost)
			caption_append(&line, "", "%s, %s: %s",
				       lookup_title(table->profile, index).text, table->blame_title,
				       caption_of_blame(&table->profile->paths[index]).text);
		caption_write(out, "", line);
	}
}

void table_write(FILE *out, const struct table *table, size_t columns)
{
	size_t wanted = name_width(table->profile, &table->walk, WIDTH_SQUEEZED, 0);
	size_t widths[TABLE_COLUMNS_MAX] = { 0 }, all = 0, first_width, room = 0;
	struct caption blame = { "" };

	for (size_t column = 0; column < table->column_count; column++)
		all += widths[column] = column_width(table, column);
	for (size_t next = 0; columns && all + wanted > columns && next < table->least_needed_count;
	     next++) {
		all -= widths[table->least_needed[next]];
		widths[table->least_needed[next]] = 0;
	}
	first_width = name_width(table->profile, &table->walk, columns, all);
	if (has_blame(table) && (!columns || columns >= all + first_width + BLAME_WIDTH_MIN))
		room = columns ? columns - all - first_width : SIZE_MAX;
	fprintf(out, "%-*s", (int)first_width, "span");
	for (size_t column = 0; column < table->column_count; column++)
		write_cell(out, table->titles[column], widths[column],
			   room ? table->blame_title : "");
	end_row(out, room ? table->blame_title : "", room);
	for (size_t step = 0; step < table->walk.count; step++) {
		uint32_t index = table->walk.order[step];

		if (room)
			blame = caption_of_blame(&table->profile->paths[index]);
		table_write_name(out, &table->profile->paths[index], "", first_width, columns != 0);
		for (size_t column = 0; column < table->column_count; column++)
			write_cell(out, table->cell(table->context, index, column).text,
				   widths[column], blame.text);
		end_row(out, blame.text, room);
	}
	if (!room)
		write_blame_below(out, table);
}
