/* SPDX-License-Identifier: MIT */
#include "net/server/controls.h"

#include "base/text.h"

#include <string.h>

static void write_text(FILE *out, const char *text)
{
	char shown[TEXT_ESCAPE_BYTES];

	while (text && *text) {
		text_next_visible(&text, shown);
		if (strchr("<>&\"'", shown[0]))
			fprintf(out, "&#%d;", shown[0]);
		else
			fputs(shown, out);
	}
}

static void write_input(FILE *out, const char *title, const char *name, int size, const char *hint,
			const char *value)
{
	fprintf(out, "<label>%s <input name=\"%s\" size=\"%d\" placeholder=\"%s\" value=\"", title,
		name, size, hint);
	write_text(out, value);
	fputs("\"></label>\n", out);
}

struct blob *controls_make(const struct query *query, const struct target_list *targets,
			   bool has_windows, struct error *error)
{
	struct blob_builder builder = { 0 };
	FILE *out = blob_stream(&builder, error);

	if (!out)
		return NULL;
	fputs("<form id=\"controls\">\n<label>Target <select name=\"target\"><option value=\"\">all</option>",
	      out);
	for (size_t index = 0; index < targets->count; index++) {
		const char *name = targets->items[index].name;

		fprintf(out, "<option%s>%s</option>",
			query->target && strcmp(name, query->target) == 0 ? " selected" : "", name);
	}
	fputs("</select></label>\n", out);
	write_input(out, "Last", "last", 5, "15m", query->from_text ? NULL : query->last_text);
	write_input(out, "or from", "from", 19, "2026-12-25 03:00", query->from_text);
	write_input(out, "to", "to", 19, "now", query->to_text);
	fprintf(out,
		"<label><input type=\"checkbox\" name=\"waits\" value=\"1\"%s> Waits</label>\n<button>Show</button>\n%s"
		"<a href=\"metrics\">Metrics</a> <a href=\"debug/pprof/\">pprof</a>\n</form>",
		query->keep_waits ? " checked" : "",
		has_windows ? "" : "<strong>There is no window in this range.</strong>\n");
	putc('\0', out);
	return blob_finish(&builder, 0, error);
}
