/* SPDX-License-Identifier: MIT */
#include "format/pages/html.h"

#include "base/array.h"
#include "base/embed.h"
#include "format/pages/html_data.h"

#include <string.h>

EMBED_TEXT(viewer_page, "user/format/pages/assets/viewer/page.html");
EMBED_TEXT(viewer_style, "user/format/pages/assets/viewer/page.css");
EMBED_TEXT(viewer_model, "user/format/pages/assets/viewer/model.js");
EMBED_TEXT(viewer_flame, "user/format/pages/assets/viewer/flame.js");
EMBED_TEXT(viewer_table, "user/format/pages/assets/viewer/table.js");
EMBED_TEXT(viewer_timeline, "user/format/pages/assets/viewer/timeline.js");
EMBED_TEXT(viewer_calls, "user/format/pages/assets/viewer/calls.js");
EMBED_TEXT(viewer_lines, "user/format/pages/assets/viewer/lines.js");
EMBED_TEXT(viewer_main, "user/format/pages/assets/viewer/main.js");

/* Copies the page up to a marker, and returns what follows it. */
static const char *write_until(FILE *out, const char *page, const char *marker)
{
	const char *found = strstr(page, marker);

	fwrite(page, 1, (size_t)(found - page), out);
	return found + strlen(marker);
}

int html_write(FILE *out, const struct profile *profile, const struct view *view,
	       struct error *error)
{
	const char *const scripts[] = { viewer_model, viewer_flame, viewer_table, viewer_timeline,
					viewer_calls, viewer_lines, viewer_main };
	const char *page = viewer_page;
	int result;

	page = write_until(out, page, "/* STYLE */");
	fputs(viewer_style, out);
	page = write_until(out, page, "<!-- CONTROLS -->");
	fputs(view->controls ? view->controls : "", out);
	page = write_until(out, page, "/* DATA */");
	result = html_data_write(out, profile, view, error);
	page = write_until(out, page, "/* SCRIPTS */");
	for (size_t index = 0; index < ARRAY_LENGTH(scripts); index++)
		fputs(scripts[index], out);
	fputs(page, out);
	return result;
}
