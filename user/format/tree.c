/* SPDX-License-Identifier: MIT */
/* The call tree as a table, with the largest sibling first. */
#include "base/array.h"
#include "base/text.h"
#include "format/caption.h"
#include "format/format.h"
#include "format/table.h"
#include "profile/overhead.h"

#include <string.h>

enum column {
	CALLS,
	OPEN,
	TOTAL,
	NET,
	EXCLUSIVE,
	SHARE,
	MEAN,
	P50,
	P99,
	MAX,
	COLUMNS
};

static const char *const titles[COLUMNS] = { "calls", "open", "total", "net", "excl",
					     "net%",  "mean", "p50",   "p99", "max" };

/* What gives way, in this order, when the terminal is narrow. */
static const enum column least_needed[] = { P50, TOTAL, MEAN };
#define NAME_COLUMNS_WANTED 24

struct tree {
	const struct profile *profile;
	struct walk walk;
	quantity whole_nanos;
	int widths[COLUMNS]; /* 0: the column is left out */
	size_t name_width;
};

static struct quantity_text cell(const struct tree *tree, const struct path *path,
				 enum column column)
{
	static const enum metric times[COLUMNS] = {
		[TOTAL] = METRIC_TOTAL, [NET] = METRIC_NET, [EXCLUSIVE] = METRIC_EXCLUSIVE
	};
	const quantity *values = path->values;
	struct quantity_text text = { "-" };

	switch (column) {
	case CALLS:
		return quantity_count(values[METRIC_COUNT]);
	case OPEN:
		return values[METRIC_OPEN] > 0 ? quantity_count(values[METRIC_OPEN]) : text;
	case SHARE:
		if (tree->whole_nanos > 0)
			snprintf(text.text, sizeof(text.text), "%.1f",
				 (double)(100 * values[METRIC_NET] / tree->whole_nanos));
		return text;
	case MEAN:
		return values[METRIC_COUNT] > 0
			       ? quantity_time(values[METRIC_NET] / values[METRIC_COUNT])
			       : text;
	case P50:
	case P99:
		return path->histogram.count
			       ? quantity_time(path_percentile(path, column == P50 ? PERCENTILE_50
										   : PERCENTILE_99))
			       : text;
	case MAX:
		return values[METRIC_MAX] > 0 ? quantity_time(values[METRIC_MAX]) : text;
	default:
		return quantity_time(values[times[column]]);
	}
}

/* A column with nothing in it is left out. */
static void measure(struct tree *tree, size_t columns)
{
	size_t all = 2;

	for (int column = 0; column < COLUMNS; column++) {
		size_t width = 0;

		for (size_t step = 0; step < tree->walk.count; step++) {
			struct quantity_text text =
				cell(tree, &tree->profile->paths[tree->walk.order[step]], column);

			if (strcmp(text.text, "-") != 0 && strlen(text.text) > width)
				width = strlen(text.text);
		}
		if (width)
			tree->widths[column] =
				2 + (int)(width > strlen(titles[column]) ? width
									 : strlen(titles[column]));
		all += (size_t)tree->widths[column];
	}
	for (size_t next = 0; columns && next < ARRAY_LENGTH(least_needed); next++) {
		if (all + table_name_width(tree->profile, &tree->walk, NAME_COLUMNS_WANTED, 0) <=
		    columns)
			break;
		all -= (size_t)tree->widths[least_needed[next]];
		tree->widths[least_needed[next]] = 0;
	}
	tree->name_width = table_name_width(tree->profile, &tree->walk, columns, all);
}

/* Returns whether any path was flagged. */
static bool write_rows(FILE *out, const struct tree *tree, bool clip)
{
	bool any_flagged = false;

	fprintf(out, "%-*s", (int)tree->name_width, "span");
	for (int column = 0; column < COLUMNS; column++)
		if (tree->widths[column])
			fprintf(out, "%*s", tree->widths[column], titles[column]);
	putc('\n', out);
	for (size_t step = 0; step < tree->walk.count; step++) {
		const struct path *path = &tree->profile->paths[tree->walk.order[step]];
		bool flagged = overhead_is_high(path);

		table_write_name(out, path, tree->name_width, clip);
		for (int column = 0; column < COLUMNS; column++)
			if (tree->widths[column])
				fprintf(out, "%*s", tree->widths[column],
					cell(tree, path, column).text);
		fputs(flagged ? " ~\n" : "\n", out);
		any_flagged |= flagged;
	}
	return any_flagged;
}

static void write_line(FILE *out, const char *start, struct caption caption)
{
	fputs(start, out);
	text_write_visible(out, caption.text, "");
	putc('\n', out);
}

int tree_write(FILE *out, const struct profile *profile, const struct view *view,
	       struct error *error)
{
	struct tree tree = { .profile = profile,
			     .whole_nanos = profile_total(profile, METRIC_NET) };
	struct caption caption = caption_of(profile, view->windowed);

	if (walk_build_by(&tree.walk, profile, view->metric, error))
		return -1;
	measure(&tree, view->columns);
	if (view->continued)
		putc('\n', out);
	if (caption.text[0])
		write_line(out, "", caption);
	if (!tree.walk.count)
		fputs("no span was open or ended in this time\n", out);
	else if (write_rows(out, &tree, view->columns != 0))
		fputs("~ over a quarter of the total was the profiler's own work, so net is rough\n",
		      out);
	for (size_t index = 0; index < profile->loss_count; index++)
		write_line(out, "lost: ", caption_of_loss(&profile->losses[index]));
	walk_release(&tree.walk);
	return 0;
}
