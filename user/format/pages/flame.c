/* SPDX-License-Identifier: MIT */
#include "format/pages/flame.h"

#include "base/embed.h"
#include "base/text.h"
#include "explain/caption.h"

#include <stdlib.h>
#include <string.h>

EMBED_TEXT(flame_script, "user/format/pages/assets/flame.js");

/* In pixels; flame.js has the same figures. */
#define PAGE_WIDTH 1200
#define MARGIN 10
#define GRAPH_WIDTH (PAGE_WIDTH - 2 * MARGIN)
#define ROW_HEIGHT 17
#define HEAD_HEIGHT 54
#define CHARACTER_WIDTH 7.3
#define LABEL_PADDING 3
/* Narrower frames are left out, as they would be too many and could not be seen. */
#define FRAME_WIDTH_MIN 0.1

static bool is_plain(char character)
{
	return character >= ' ' && character <= '~' && character != '<' && character != '>' &&
	       character != '&';
}

/* Writes one character that is not plain; false if there is no room for it. */
static bool write_special(FILE *out, const char **text, size_t *characters)
{
	char shown[TEXT_ESCAPE_BYTES];
	size_t bytes = strlen(text_next_visible(text, shown));
	size_t used = shown[0] == '\\' ? bytes : bytes > 2 ? 2 : 1;

	if (used > *characters)
		return false;
	*characters -= used;
	fputs_unlocked(shown[0] == '<'	 ? "&lt;"
		       : shown[0] == '>' ? "&gt;"
		       : shown[0] == '&' ? "&amp;"
					 : shown,
		       out);
	return true;
}

static void write_number(FILE *out, const char *before, double value, int decimals)
{
	fputs_unlocked(before, out);
	fputs_unlocked(quantity_fixed(value, decimals, "").text, out);
}

/* Writes at most `characters` of the visible form, escaped for XML. */
static void write_text(FILE *out, const char *text, size_t characters)
{
	while (*text) {
		size_t plain = 0;

		while (plain < characters && is_plain(text[plain]))
			plain++;
		fwrite_unlocked(text, 1, plain, out);
		text += plain;
		characters -= plain;
		if (*text && !write_special(out, &text, &characters))
			break;
	}
}

static void write_label(FILE *out, const char *name, double width)
{
	double room = (width - 2 * LABEL_PADDING) / CHARACTER_WIDTH;

	if (room >= 1 && room >= (double)text_write_clipped(NULL, name, SIZE_MAX)) {
		write_text(out, name, SIZE_MAX);
	} else if (room >= 3) {
		write_text(out, name, (size_t)room - 2);
		fputs("..", out);
	}
}

static void write_frame(FILE *out, const struct flame *flame, uint32_t index, double left,
			double width, int top)
{
	const char *name = index ? flame->profile->paths[index].title : "all";
	struct flame_frame frame;

	flame->describe(flame, index, &frame);
	fputs("<g class=\"frame\"><title>", out);
	write_text(out, name, SIZE_MAX);
	fputs(" (", out);
	write_text(out, frame.details, SIZE_MAX);
	write_number(out, ")</title><rect x=\"", left, 3);
	write_number(out, "\" y=\"", top, 0);
	write_number(out, "\" width=\"", width, 3);
	write_number(out, "\" height=\"", ROW_HEIGHT - 1, 0);
	fputs_unlocked("\" fill=\"#", out);
	for (int shift = 20; shift >= 0; shift -= 4)
		putc_unlocked("0123456789abcdef"[frame.colour >> shift & 15], out);
	write_number(out, "\"/><text x=\"", left + LABEL_PADDING, 1);
	write_number(out, "\" y=\"", top + 12, 0);
	fputs_unlocked("\">", out);
	write_label(out, name, width);
	fputs("</text></g>\n", out);
}

static void write_head(FILE *out, const struct flame *flame, int height)
{
	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\">\n"
		"<style>text{font:12px 'DejaVu Sans Mono',Menlo,Consolas,monospace;fill:#1b1b1b}"
		".frame,.button{cursor:pointer}.frame:hover rect{stroke:#1b1b1b}"
		".frame rect{rx:2px;stroke:#fdfcf8;stroke-width:.4}.frame text{pointer-events:none}.match rect{fill:#d98cf0}.above{opacity:.5}"
		".gone{display:none}#title{font-size:16px}.note{fill:#555}.loss{fill:#a31212}</style>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fdfcf8\"/>\n"
		"<text id=\"title\" x=\"%d\" y=\"22\">",
		PAGE_WIDTH, height, PAGE_WIDTH, height, MARGIN);
	write_text(out, flame->title, 105);
	fprintf(out, "</text>\n<text class=\"note\" x=\"%d\" y=\"41\">", MARGIN);
	write_text(out, flame->subtitle, 135);
	fprintf(out,
		"</text>\n<text id=\"search\" class=\"button note\" x=\"%d\" y=\"41\" text-anchor=\"end\"/>\n",
		PAGE_WIDTH - MARGIN);
}

static void write_foot(FILE *out, const struct profile *profile, int top)
{
	fprintf(out, "<text id=\"details\" x=\"%d\" y=\"%d\"/>\n", MARGIN, top + ROW_HEIGHT);
	for (size_t index = 0; index < profile->loss_count; index++) {
		fprintf(out, "<text class=\"loss\" x=\"%d\" y=\"%d\">lost: ", MARGIN,
			top + (int)(index + 2) * ROW_HEIGHT);
		write_text(out, caption_of_loss(&profile->losses[index]).text, SIZE_MAX);
		fputs("</text>\n", out);
	}
	fprintf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_script);
}

int flame_write(FILE *out, const struct flame *flame, struct error *error)
{
	const struct profile *profile = flame->profile;
	const struct weights *weights = flame->weights;
	double scale =
		weights->inclusive[0] > 0 ? (double)(GRAPH_WIDTH / weights->inclusive[0]) : 0;
	/* Where each path's next child starts. */
	double *next_left = calloc(profile->path_count, sizeof(*next_left));
	uint32_t depth = 0;
	int bottom;

	if (!next_left)
		return error_no_memory(error);
	for (size_t index = 1; index < profile->path_count; index++)
		if (weights->inclusive[index] * scale >= FRAME_WIDTH_MIN &&
		    profile->paths[index].depth > depth)
			depth = profile->paths[index].depth;
	bottom = HEAD_HEIGHT + (int)(depth + 1) * ROW_HEIGHT;
	write_head(out, flame, bottom + (int)(profile->loss_count + 1) * ROW_HEIGHT + MARGIN);
	next_left[0] = MARGIN;
	write_frame(out, flame, 0, MARGIN, GRAPH_WIDTH, bottom - ROW_HEIGHT);
	for (size_t step = 0; step < weights->walk.count; step++) {
		uint32_t index = weights->walk.order[step];
		const struct path *path = &profile->paths[index];
		double width = (double)weights->inclusive[index] * scale;

		next_left[index] = next_left[path->parent];
		next_left[path->parent] += width;
		if (width >= FRAME_WIDTH_MIN)
			write_frame(out, flame, index, next_left[index], width,
				    bottom - (int)(path->depth + 1) * ROW_HEIGHT);
	}
	write_foot(out, profile, bottom);
	free(next_left);
	return 0;
}
