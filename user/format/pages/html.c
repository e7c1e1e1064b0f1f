/* SPDX-License-Identifier: MIT */
#include "format/pages/html.h"

#include "base/embed.h"
#include "format/pages/html_data.h"
#include "format/text/diff_table.h"
#include "profile/compare.h"
#include "profile/timeline.h"
#include "json/writer.h"

EMBED_TEXT(viewer_page, "user/format/pages/assets/viewer/page.html");
EMBED_TEXT(viewer_style, "user/format/pages/assets/viewer/page.css");
/* The Makefile joins the script's modules into this file. */
EMBED_TEXT(viewer_script, VIEWER_SCRIPT);

/* Copies the page up to a marker, and returns what follows it. */
static const char *write_until(FILE *out, const char *page, const char *marker)
{
	const char *found = strstr(page, marker);

	fwrite(page, 1, (size_t)(found - page), out);
	return found + strlen(marker);
}

/* Writes what comes before the data, and returns the rest of the page. */
static const char *write_start(FILE *out, const struct view *view)
{
	const char *page = write_until(out, viewer_page, "/* CONNECT */");

	fputs(view->live_json ? "'self'" : "'none'", out);
	page = write_until(out, page, "/* STYLE */");
	fputs(viewer_style, out);
	return write_until(out, page, "/* DATA */");
}

static void write_end(FILE *out, const char *page)
{
	page = write_until(out, page, "/* SCRIPTS */");
	fputs(viewer_script, out);
	fputs(page, out);
}

int html_write_data(FILE *out, const struct profile *profile, const struct view *view,
		    struct error *error)
{
	int result;

	fputs("{\"profile\":", out);
	result = html_data_write(out, profile, view, error);
	if (view->live_json)
		fprintf(out, ",\"live\":%s", view->live_json);
	putc('}', out);
	return result;
}

int html_write(FILE *out, const struct profile *profile, const struct view *view,
	       struct error *error)
{
	const char *page = write_start(out, view);
	int result = html_write_data(out, profile, view, error);

	write_end(out, page);
	return result;
}

/* A side has been added up already, so its timeline has one slice. */
static int write_side(FILE *out, const struct profile *side, struct view view, struct error *error)
{
	struct timeline *timeline = calloc(1, sizeof(*timeline));
	int result;

	if (!timeline)
		return error_no_memory(error);
	view.timeline = timeline;
	view.divisor = 1;
	result = timeline_add(timeline, side, NULL, error) ||
		 html_data_write(out, side, &view, error);
	timeline_release(timeline);
	free(timeline);
	return result;
}

int html_write_comparison(FILE *out, const struct comparison *comparison, const struct view *view,
			  struct error *error)
{
	const char *page = write_start(out, view);
	struct json_writer json = { .out = out };

	fputs("{\"profile\":", out);
	if (write_side(out, comparison->sides[NEW], *view, error))
		return -1;
	fputs(",\"baseline\":", out);
	if (write_side(out, comparison->sides[OLD], *view, error))
		return -1;
	fputs(",\"verdicts\":", out);
	json_open_array(&json, NULL);
	for (size_t index = 0; index < comparison->sides[NEW]->path_count; index++)
		json_put_string(&json, NULL,
				diff_verdict(comparison, comparison->changes[index].verdict));
	json_close_array(&json);
	putc('}', out);
	write_end(out, page);
	return 0;
}
