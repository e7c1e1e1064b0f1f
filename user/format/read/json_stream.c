/* SPDX-License-Identifier: MIT */
#include "format/read/json_stream.h"

#include <string.h>

/* A syntax error this near the end of the text may be only a token that was cut in two. */
#define TOKEN_MARGIN_BYTES 13

/*
 * Whether the syntax error at the start of the input is where the writing stopped. A crash can
 * leave NULs after that point. A text that ends in a bracket or a newline was written whole.
 */
static bool is_cut_here(struct input *input)
{
	struct error ignored; /* the syntax error is the one to report */
	size_t tail;
	bool at_nul;

	if (input_want(input, TOKEN_MARGIN_BYTES + 1, &ignored))
		return false;
	tail = strnlen(input->text, input->length);
	at_nul = tail <= 1 && tail < input->length;
	if (tail > TOKEN_MARGIN_BYTES || (tail && !at_nul && strchr("}]\n", input->text[tail - 1])))
		return false;
	input_consume(input, tail);
	return input_skip_blanks(input, &ignored) == 0 && !input->length;
}

static int report_cut(size_t line, bool *cut_short, struct error *error)
{
	*cut_short = true;
	return error_set(error, "line %zu: the JSON is cut short; copy the whole file again", line);
}

/* `used` is how far the parser came, which may be one byte past the fault. */
static int report_malformed(struct input *input, size_t used, bool *cut_short, struct error *error)
{
	struct error cause = *error;
	size_t line = input->line;

	input_consume(input, used ? used - 1 : 0);
	if (is_cut_here(input))
		return report_cut(line, cut_short, error);
	return error_set(error, "%s; " JSON_STREAM_REMEDY, cause.message);
}

static int read_value(struct input *input, struct json_parser *parser, bool *cut_short,
		      struct error *error)
{
	enum json_progress progress = JSON_UNFINISHED;

	while (progress == JSON_UNFINISHED) {
		size_t used;
		bool line_ended;

		if (input_want(input, json_parser_wanted(parser), error))
			return -1;
		if (!input->length)
			return report_cut(input->line, cut_short, error);
		progress = json_parser_feed(parser,
					    (struct json_piece){ input->text, input->length,
								 input->line, input->ended },
					    &used, error);
		if (progress == JSON_FAILED)
			return -1;
		if (progress == JSON_MALFORMED)
			return report_malformed(input, used, cut_short, error);
		line_ended = used && input->text[used - 1] == '\n';
		input_consume(input, used);
		/* No token spans two lines, so a BOM that starts a line is padding. */
		if (line_ended && (!input->length || input->text[0] != ' ') &&
		    input_skip_blanks(input, error))
			return -1;
	}
	return 0;
}

int json_stream_read(struct input *input, const struct json_visitor *visitor, bool *cut_short,
		     struct error *error)
{
	struct json_parser *parser = json_parser_new(visitor, error);
	int result = parser ? 0 : -1;

	*cut_short = false;
	while (result == 0 && (result = input_skip_blanks(input, error)) == 0 && input->length)
		result = read_value(input, parser, cut_short, error);
	json_parser_free(parser);
	return result;
}
