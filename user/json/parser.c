/* SPDX-License-Identifier: MIT */
#include "json/parser.h"

#include "base/text.h"
#include "json/builder.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <yajl/yajl_parse.h>

#define DEPTH_MAX 2048
#define PIECE_BYTES_MIN 4096
/* An error quotes this much of the text before it, and a little after it. */
#define QUOTED_BYTES_BEFORE 16
#define QUOTED_BYTES_AFTER 8

struct json_parser {
	const struct json_visitor *visitor;
	yajl_handle yajl; /* NULL between top-level values */
	struct json_builder builder;
	size_t depth; /* the number of open arrays and objects */
	/* What is being done with the current value. Under JSON_ENTER there is no current value. */
	enum json_choice choice;
	size_t choice_depth, choice_line; /* where the current value began */
	/* Offsets into all the text: how much was fed, and where the unfinished item began. */
	size_t fed_bytes, item_offset;
	size_t plain_offset; /* from here on the text is ASCII with no escape, and needs no check */

	/* These hold during one call of json_parser_feed. */
	size_t line;
	enum json_progress progress;
	struct error *error;
};

/* yajl's callbacks return 0 to stop it. */
static int stop(struct json_parser *parser, enum json_progress progress)
{
	parser->progress = progress;
	return 0;
}

static int refuse(struct json_parser *parser, const char *cause)
{
	error_format(parser->error, "line %zu: not JSON: %s", parser->line, cause);
	return stop(parser, JSON_MALFORMED);
}

/* An item is what must be in memory whole: a value that is collected, or else one token. */
static void start_item(struct json_parser *parser)
{
	parser->item_offset = parser->fed_bytes + yajl_get_bytes_consumed(parser->yajl);
}

static int end_value(struct json_parser *parser)
{
	const struct json_visitor *visitor = parser->visitor;

	if (parser->choice != JSON_ENTER && parser->depth > parser->choice_depth)
		return 1;
	if (parser->choice == JSON_COLLECT &&
	    visitor->take(visitor->context, parser->builder.nodes, parser->error))
		return stop(parser, JSON_FAILED);
	json_builder_clear(&parser->builder);
	parser->choice = JSON_ENTER;
	start_item(parser);
	return parser->depth ? 1 : stop(parser, JSON_FINISHED);
}

static int ask_visitor(struct json_parser *parser, enum json_node_type type)
{
	struct json_node start = { .key = parser->builder.key,
				   .key_length = (uint32_t)parser->builder.key_length,
				   .line = parser->line,
				   .size = 1,
				   .type = type };
	int choice = parser->visitor->choose(parser->visitor->context, &start, parser->error);

	if (choice < 0)
		return -1;
	parser->choice = choice;
	parser->choice_depth = parser->depth;
	parser->choice_line = parser->line;
	if (choice != JSON_COLLECT)
		json_builder_clear(&parser->builder);
	return 0;
}

static inline __attribute__((always_inline)) int
on_value(struct json_parser *parser, enum json_node_type type, const void *bytes, size_t length)
{
	if (parser->choice == JSON_ENTER && ask_visitor(parser, type))
		return stop(parser, JSON_FAILED);
	if (parser->choice != JSON_COLLECT)
		start_item(parser);
	else if (json_builder_add(&parser->builder, type, bytes, length, parser->line,
				  parser->error))
		return stop(parser, JSON_FAILED);
	if (type < JSON_NODE_ARRAY)
		return parser->choice != JSON_ENTER && parser->depth > parser->choice_depth
			       ? 1
			       : end_value(parser);
	return ++parser->depth <= DEPTH_MAX ? 1 : refuse(parser, "it is nested too deeply");
}

static int on_close(void *context)
{
	struct json_parser *parser = context;

	parser->depth--;
	if (parser->choice == JSON_COLLECT && json_builder_close(&parser->builder, parser->error))
		return stop(parser, JSON_FAILED);
	if (parser->choice == JSON_ENTER &&
	    parser->visitor->leave(parser->visitor->context, parser->error))
		return stop(parser, JSON_FAILED);
	return end_value(parser);
}

/* yajl's own check of UTF-8 passes overlong forms and surrogates. Returns 0 to stop yajl. */
static __attribute__((noinline)) int
check_text(struct json_parser *parser, const unsigned char *bytes, size_t length, bool is_key)
{
	for (size_t offset = 0; offset < length;) {
		uint32_t code_point;
		size_t size;

		if (bytes[offset] > 0 && bytes[offset] < 0x80) {
			offset++;
			continue;
		}
		size = text_decode((const char *)bytes + offset, length - offset, &code_point);
		if (!size) {
			char cause[64];

			snprintf(cause, sizeof(cause), "byte 0x%02x in a string is not UTF-8",
				 bytes[offset]);
			return refuse(parser, cause);
		}
		if (is_key && !code_point)
			return refuse(parser, "a field's name has \\u0000 in it");
		offset += size;
	}
	return 1;
}

static inline int check_string(struct json_parser *parser, const unsigned char *bytes,
			       size_t length, bool is_key)
{
	return parser->item_offset >= parser->plain_offset ||
	       check_text(parser, bytes, length, is_key);
}

static int on_key(void *context, const unsigned char *bytes, size_t length)
{
	struct json_parser *parser = context;

	if (!check_string(parser, bytes, length, true))
		return 0;
	if (parser->choice != JSON_SKIP &&
	    json_builder_set_key(&parser->builder, bytes, length, parser->error))
		return stop(parser, JSON_FAILED);
	return 1;
}

static int on_string(void *context, const unsigned char *bytes, size_t length)
{
	return check_string(context, bytes, length, false) &&
	       on_value(context, JSON_NODE_STRING, bytes, length);
}

static int on_number(void *context, const char *digits, size_t length)
{
	return on_value(context, JSON_NODE_NUMBER, digits, length);
}

static int on_boolean(void *context, int value)
{
	return on_value(context, value ? JSON_NODE_TRUE : JSON_NODE_FALSE, NULL, 0);
}

static int on_null(void *context)
{
	return on_value(context, JSON_NODE_NULL, NULL, 0);
}

static int on_array(void *context)
{
	return on_value(context, JSON_NODE_ARRAY, NULL, 0);
}

static int on_object(void *context)
{
	return on_value(context, JSON_NODE_OBJECT, NULL, 0);
}

static const yajl_callbacks callbacks = {
	.yajl_null = on_null,
	.yajl_boolean = on_boolean,
	.yajl_number = on_number,
	.yajl_string = on_string,
	.yajl_start_map = on_object,
	.yajl_map_key = on_key,
	.yajl_end_map = on_close,
	.yajl_start_array = on_array,
	.yajl_end_array = on_close,
};

struct json_parser *json_parser_new(const struct json_visitor *visitor, struct error *error)
{
	struct json_parser *parser = malloc(sizeof(*parser));

	if (parser)
		*parser = (struct json_parser){ .visitor = visitor, .choice = JSON_ENTER };
	else
		(void)error_no_memory(error);
	return parser;
}

void json_parser_free(struct json_parser *parser)
{
	if (!parser)
		return;
	if (parser->yajl)
		yajl_free(parser->yajl);
	json_builder_release(&parser->builder);
	free(parser);
}

/* Whether an escape is \uD followed by one of these hexadecimal digits. */
static bool is_surrogate(const char *escape, const char *digits)
{
	return strncasecmp(escape, "\\ud", 3) == 0 && escape[3] && strchr(digits, escape[3]);
}

/*
 * yajl silently makes '?' or a wrong character of the first half of a surrogate pair that lacks
 * its second half. This returns how many of the piece's first `length` bytes are free of that
 * fault. It also stops at an escape that may go on in the next piece.
 */
static size_t length_before_lone_surrogate(struct json_piece piece, size_t length)
{
	for (size_t offset = 0; offset < length; offset += 2) {
		const char *escape = memchr(piece.text + offset, '\\', length - offset);
		size_t left;

		if (!escape)
			break;
		offset = (size_t)(escape - piece.text);
		left = piece.length - offset;
		if (left < JSON_ESCAPE_BYTES_MAX && !piece.is_last)
			return offset;
		if (left > 6 && is_surrogate(escape, "89abAB") &&
		    (left >= 10 ? !is_surrogate(escape + 6, "cdefCDEF") : escape[6] != '\\'))
			return offset;
	}
	return length;
}

static enum json_progress malformed(const char *cause, struct json_piece piece, size_t offset,
				    struct error *error)
{
	size_t start = offset > QUOTED_BYTES_BEFORE ? offset - QUOTED_BYTES_BEFORE : 0, end = start;
	char quoted[4 * (QUOTED_BYTES_BEFORE + QUOTED_BYTES_AFTER) + 1];
	size_t cause_length = strcspn(cause, "\n");

	while (end < piece.length && end < offset + QUOTED_BYTES_AFTER && piece.text[end] != '\n' &&
	       piece.text[end] != '\r')
		end++;
	text_repair(quoted, piece.text + start, end - start);
	cause_length -= cause_length && cause[cause_length - 1] == '.';
	error_format(error, "line %zu: not JSON: %.*s, near '%s'", piece.line, (int)cause_length,
		     cause, quoted);
	return JSON_MALFORMED;
}

static enum json_progress report_syntax(const struct json_parser *parser, struct json_piece piece,
					size_t offset, struct error *error)
{
	unsigned char *message = yajl_get_error(parser->yajl, 0, NULL, 0);
	/* The message starts with "lexical error: " or "parse error: ". */
	const char *colon = message ? strstr((const char *)message, ": ") : NULL;

	malformed(colon ? colon + 2 : "invalid syntax", piece, offset, error);
	yajl_free_error(parser->yajl, message);
	return JSON_MALFORMED;
}

static enum json_progress run_yajl(struct json_parser *parser, struct json_piece piece,
				   size_t length, size_t *used, struct error *error)
{
	yajl_status status;

	parser->line = piece.line;
	parser->progress = JSON_UNFINISHED;
	parser->error = error;
	if (!text_is_ascii(piece.text, length) || memchr(piece.text, '\\', length))
		parser->plain_offset = parser->fed_bytes + length;
	status = yajl_parse(parser->yajl, (const unsigned char *)piece.text, length);
	*used = status == yajl_status_ok ? length : yajl_get_bytes_consumed(parser->yajl);
	parser->fed_bytes += *used;
	if (status == yajl_status_error)
		return report_syntax(parser, piece, *used, error);
	/* A number at the top level has no closing mark, so only the end of the text ends it. */
	if (status == yajl_status_ok && piece.is_last && length == piece.length && !parser->depth)
		yajl_complete_parse(parser->yajl);
	return parser->progress;
}

enum json_progress json_parser_feed(struct json_parser *parser, struct json_piece piece,
				    size_t *used, struct error *error)
{
	size_t room = JSON_VALUE_BYTES_MAX - (parser->fed_bytes - parser->item_offset);
	size_t length = piece.length < room ? piece.length : room;
	const char *newline = memchr(piece.text, '\n', length);
	enum json_progress progress;

	*used = 0;
	if (!room)
		return error_set(error, "line %zu: one item is over %lu MiB; this is not a profile",
				 parser->choice == JSON_COLLECT ? parser->choice_line : piece.line,
				 JSON_VALUE_BYTES_MAX >> 20);
	if (!parser->yajl) {
		parser->yajl = yajl_alloc(&callbacks, NULL, parser);
		if (!parser->yajl)
			return error_no_memory(error);
		yajl_config(parser->yajl, yajl_dont_validate_strings, 1);
	}
	length = length_before_lone_surrogate(piece, newline ? (size_t)(newline - piece.text) + 1
							     : length);
	if (!length && piece.length)
		return malformed("half of a surrogate pair", piece, 0, error);
	progress = run_yajl(parser, piece, length, used, error);
	/* The callbacks stopped yajl at the value's end, and a stopped yajl cannot go on. */
	if (progress == JSON_FINISHED) {
		yajl_free(parser->yajl);
		parser->yajl = NULL;
		parser->item_offset = parser->fed_bytes;
	}
	return progress;
}

size_t json_parser_wanted(const struct json_parser *parser)
{
	return PIECE_BYTES_MIN + (parser->fed_bytes - parser->item_offset) / 4;
}

static int collect_all(void *context, const struct json_node *start, struct error *error)
{
	(void)context;
	(void)start;
	(void)error;
	return JSON_COLLECT;
}

static int keep_copy(void *context, const struct json_node *value, struct error *error)
{
	struct json_node **copy = context;

	*copy = json_node_copy(value, error);
	return *copy ? 0 : -1;
}

static int parse_one_value(struct json_parser *parser, struct json_piece piece, struct error *error)
{
	enum json_progress progress;
	size_t used;

	do {
		progress = json_parser_feed(parser, piece, &used, error);
		piece.line += used && piece.text[used - 1] == '\n';
		piece.text += used;
		piece.length -= used;
	} while (progress == JSON_UNFINISHED && piece.length);
	if (progress == JSON_UNFINISHED)
		return error_set(error, "line %zu: the JSON is cut short", piece.line);
	for (used = 0; progress == JSON_FINISHED && used < piece.length; used++) {
		piece.line += piece.text[used] == '\n';
		if (!piece.text[used] || !strchr(" \t\r\n", piece.text[used]))
			return error_set(error, "line %zu: not JSON: text follows the value",
					 piece.line);
	}
	return progress == JSON_FINISHED ? 0 : -1;
}

struct json_node *json_parse(const char *text, size_t length, struct error *error)
{
	struct json_node *value = NULL;
	struct json_visitor visitor = { collect_all, keep_copy, NULL, &value };
	struct json_parser *parser = json_parser_new(&visitor, error);

	if (parser &&
	    parse_one_value(parser, (struct json_piece){ text, length, 1, true }, error)) {
		free(value);
		value = NULL;
	}
	json_parser_free(parser);
	return value;
}
