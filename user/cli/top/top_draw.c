/* SPDX-License-Identifier: MIT */
#include "cli/top/top_draw.h"

#include "base/text.h"
#include "explain/tail/explain.h"
#include "format/text/calls.h"
#include "format/text/table.h"
#include "profile/estimate.h"

#include <curses.h>

#define HEAD_ROWS 2
#define CALL_ROWS 8
#define NAME_COLUMNS_MIN 16
#define BLAME_COLUMNS 30
#define LINE_BYTES 8192

struct heading {
	char title[24];
	int width;
};

static const struct heading usual[TOP_NAME + 1] = {
	[TOP_RATE] = { "calls/s", 12 },	  [TOP_NET] = { "net%", 7 },
	[TOP_EXCLUSIVE] = { "excl%", 7 }, [TOP_MEAN] = { "mean", 8 },
	[TOP_P99] = { "p99", 9 },	  [TOP_MAX] = { "max", 9 },
	[TOP_AGE] = { "age", 8 },	  [TOP_OPEN] = { "open", 6 },
	[TOP_ERROR] = { "error", 8 },	  [TOP_NAME] = { "span", 0 },
};

static struct heading heading_of(enum top_column column)
{
	struct heading heading = usual[column];

	if (column >= TOP_OPTIONAL && column != TOP_NAME) {
		const struct metric_info *metric = &metrics[top_metric(column)];

		heading.width =
			2 + snprintf(heading.title, sizeof(heading.title), "%s%s", metric->title,
				     metric->unit == UNIT_NANOS	    ? "%"
				     : metric->kind == METRIC_LEVEL ? ""
								    : "/s");
		heading.width = heading.width > 10 ? heading.width : 10;
	}
	return heading;
}

struct layout {
	bool shown[TOP_NAME];
	bool shows_blame;
	int name_width;
};

static void add_if_it_fits(struct layout *layout, enum top_column column)
{
	layout->shown[column] = layout->name_width - heading_of(column).width >= NAME_COLUMNS_MIN;
	layout->name_width -= layout->shown[column] ? heading_of(column).width : 0;
}

/* Adds columns in order of importance. The user asked for the optional ones, so they rank high. */
static struct layout lay_out(const struct top_view *view)
{
	struct layout layout = { .name_width = COLS - 1 };

	add_if_it_fits(&layout, TOP_NET);
	add_if_it_fits(&layout, TOP_RATE);
	add_if_it_fits(&layout, TOP_MEAN);
	add_if_it_fits(&layout, TOP_P99);
	for (int column = TOP_ERROR; column < TOP_NAME; column++)
		if (top_view_has(view, column))
			add_if_it_fits(&layout, column);
	layout.shows_blame =
		top_view_has(view, TOP_OPTIONAL + METRIC_BLOCKED - METRIC_FIRST_OPTIONAL) &&
		layout.name_width - BLAME_COLUMNS >= NAME_COLUMNS_MIN;
	layout.name_width -= layout.shows_blame ? BLAME_COLUMNS : 0;
	add_if_it_fits(&layout, TOP_EXCLUSIVE);
	add_if_it_fits(&layout, TOP_OPEN);
	add_if_it_fits(&layout, TOP_MAX);
	add_if_it_fits(&layout, TOP_AGE);
	return layout;
}

static void draw_text(int row, const char *text)
{
	char line[LINE_BYTES] = "";
	FILE *out = fmemopen(line, sizeof(line) - 1, "w");

	if (!out)
		return;
	text_write_clipped(out, text, (size_t)COLS - 1);
	fclose(out);
	mvaddstr(row, 0, line);
}

static struct quantity_text cell(const struct top_view *view, uint32_t index,
				 enum top_column column, quantity whole_nanos)
{
	quantity value = top_view_value(view, index, column);
	struct quantity_text text = { "-" };

	if (column == TOP_ERROR)
		return estimate_spell_error(&view->window->paths[index], 1);
	if (value < 0)
		return text;
	if ((column == TOP_P99 || column == TOP_MAX) &&
	    path_is_sampled(&view->window->paths[index])) {
		snprintf(text.text, sizeof(text.text), "~%.20s", quantity_time(value).text);
		return text;
	}
	if (column >= TOP_OPTIONAL && metrics[top_metric(column)].unit == UNIT_NANOS)
		return quantity_fixed((double)value, 1, "");
	if (column >= TOP_OPTIONAL)
		return metric_text(top_metric(column), value);
	if (column == TOP_RATE || column == TOP_OPEN)
		return quantity_count(value);
	if (column != TOP_NET && column != TOP_EXCLUSIVE)
		return quantity_time(value);
	snprintf(text.text, sizeof(text.text), "%.1Lf",
		 whole_nanos > 0 ? 100 * value / whole_nanos : 0);
	return text;
}

static void draw_row(const struct top_view *view, const struct layout *layout, int row,
		     uint32_t index, quantity whole_nanos)
{
	const struct path *path = &view->window->paths[index];
	char line[LINE_BYTES] = "";
	FILE *out = fmemopen(line, sizeof(line) - 1, "w");

	if (!out)
		return;
	table_write_name(out, path,
			 !path->child_count			   ? "  "
			 : view->folded[index] && !view->filter[0] ? "+ "
								   : "- ",
			 (size_t)layout->name_width, true);
	for (int column = 0; column < TOP_NAME; column++)
		if (layout->shown[column])
			fprintf(out, " %*s", heading_of(column).width - 1,
				cell(view, index, column, whole_nanos).text);
	if (layout->shows_blame) {
		fputs("  ", out);
		text_write_clipped(out, caption_of_blame(path).text, BLAME_COLUMNS - 2);
	}
	fclose(out);
	mvaddstr(row, 0, line);
}

static void draw_head(const struct top_view *view, const struct layout *layout, pid_t pid)
{
	struct error title;

	error_format(&title, "%s%s(PID %d)  sort: %s%s%s%s%s",
		     view->window && view->window->command ? view->window->command : "",
		     view->window ? " " : "", pid, heading_of(view->sort).title,
		     view->filter[0] ? "  filter: " : "", view->filter,
		     view->paused ? "  PAUSED" : "", view->ended ? "  ENDED" : "");
	draw_text(0, title.message);
	attrset(A_BOLD);
	mvprintw(1, 0, "%-*s", layout->name_width, "  span");
	for (int column = 0; column < TOP_NAME; column++)
		if (layout->shown[column])
			printw("%*s", heading_of(column).width, heading_of(column).title);
	addstr(layout->shows_blame ? "  blocked by" : "");
	attrset(A_NORMAL);
}

static void draw_call(const struct top_view *view, int *row, const struct listed_call *item)
{
	struct caption line = { "" }, why = { "" };
	struct error ignored;

	caption_append(&line, "", "%8s %s %s", quantity_time(item->call->duration_nanos).text,
		       item->open ? "open" : "    ", calls_describe(view->window, item).text);
	draw_text((*row)++, line.text);
	if (item->slow)
		explain_call(view->window, item->slow, &why, &ignored);
	line.text[0] = '\0';
	caption_append(&line, "", "%14s%s", "", why.text);
	if (why.text[0] && *row < LINES - 1)
		draw_text((*row)++, line.text);
}

static void draw_calls(const struct top_view *view, uint32_t path)
{
	struct caption head = caption_of_blame(&view->window->paths[path]), line = { "" };
	int row = LINES - 1 - CALL_ROWS;
	struct call_list list;
	struct error ignored;

	caption_append(&line, "", "its longest calls%s%s", head.text[0] ? "; blocked by " : "",
		       head.text);
	attrset(A_BOLD);
	draw_text(row++, line.text);
	attrset(A_NORMAL);
	call_list_build(&list, view->window, CALLS_ALL, &ignored);
	for (size_t index = 0; index < list.count && row < LINES - 1; index++)
		if (list.items[index].path == path)
			draw_call(view, &row, &list.items[index]);
	free(list.items);
}

static void draw_foot(const struct top_view *view)
{
	struct error foot = view->message;

	if (view->typing_filter)
		error_format(&foot, "/%s_", view->filter);
	else if (!foot.message[0] && view->window && view->window->loss_count)
		error_format(&foot, "lost: %s", caption_of_loss(&view->window->losses[0]).text);
	draw_text(
		LINES - 1,
		foot.message[0]
			? foot.message
			: "arrows move and fold  s sort  / filter  c calls  p pause  w save  q quit");
}

size_t top_draw(struct top_view *view, pid_t pid)
{
	bool calls = view->shows_calls && view->rows.count && LINES > HEAD_ROWS + CALL_ROWS + 2;
	int free_rows = LINES - HEAD_ROWS - 1 - (calls ? CALL_ROWS : 0);
	size_t page_rows = free_rows > 0 ? (size_t)free_rows : 1;
	quantity whole_nanos = view->window ? profile_total(view->window, METRIC_NET) : 0;
	size_t selected = top_view_selected_row(view);
	struct layout layout = lay_out(view);

	if (view->first_row + page_rows > view->rows.count)
		view->first_row = view->rows.count > page_rows ? view->rows.count - page_rows : 0;
	if (selected < view->first_row)
		view->first_row = selected;
	if (selected >= view->first_row + page_rows)
		view->first_row = selected + 1 - page_rows;
	erase();
	draw_head(view, &layout, pid);
	if (!view->rows.count)
		draw_text(HEAD_ROWS, !view->window     ? "  collecting"
				     : view->filter[0] ? "  no span matches; Esc clears the filter"
						       : "  no span is open or has ended");
	for (size_t row = view->first_row;
	     view->window && row < view->rows.count && row < view->first_row + page_rows; row++) {
		attrset(row == selected ? A_REVERSE : A_NORMAL);
		draw_row(view, &layout, HEAD_ROWS + (int)(row - view->first_row),
			 view->rows.order[row], whole_nanos);
	}
	attrset(A_NORMAL);
	if (calls && view->window)
		draw_calls(view, view->rows.order[selected]);
	draw_foot(view);
	refresh();
	return page_rows;
}
