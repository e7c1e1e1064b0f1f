/* SPDX-License-Identifier: MIT */
#include "format/read/json_stream.h"

#include <stdio.h>
#include <string.h>

/* An error this near the end of what is in hand may be only a token cut in two. */
#define TOKEN_MARGIN_BYTES 12
#define REMEDY "give a file that spanbpf or MongoDB's profiler wrote as JSON"

int json_stream_peek(struct json_stream *stream, struct error *error)
{
	if (input_skip_blanks(stream->input, error))
		return -1;
	return stream->input->length ? (unsigned char)stream->input->text[0] : 0;
}

static int ran_out(struct json_stream *stream, struct error *error)
{
	stream->ran_out = true;
	return error_set(error, "line %zu: the JSON is cut short; copy the whole file again",
			 stream->input->line);
}

static int expect(struct json_stream *stream, char wanted, struct error *error)
{
	int next = json_stream_peek(stream, error);

	if (next <= 0)
		return next < 0 ? -1 : ran_out(stream, error);
	if (next != wanted)
		return error_set(error, "line %zu: not JSON: '%c' expected; " REMEDY,
				 stream->input->line, wanted);
	input_consume(stream->input, 1);
	return 0;
}

int json_stream_next(struct json_stream *stream, char closer, size_t *count, struct error *error)
{
	int next;

	if (*count == 0)
		input_consume(stream->input, 1);
	next = json_stream_peek(stream, error);
	if (next == closer) {
		input_consume(stream->input, 1);
		return 0;
	}
	if (next < 0 || (*count > 0 && expect(stream, ',', error)))
		return -1;
	++*count;
	return 1;
}

/* Whether nothing follows the place of an error but the rest of a token and padding. */
static bool is_at_end(const struct input *input, const json_error_t *failure)
{
	size_t length = input->length;

	while (length && input->text[length - 1] == '\0')
		length--;
	if (json_error_code(failure) == json_error_premature_end_of_input &&
	    (size_t)failure->position >= length)
		return true;
	return (size_t)failure->position + TOKEN_MARGIN_BYTES >= length &&
	       (!input->ended || !length || !strchr("}]\n", input->text[length - 1]));
}

json_t *json_stream_value(struct json_stream *stream, struct error *error)
{
	const size_t flags =
		JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES;
	struct input *input = stream->input;
	json_error_t failure;
	json_t *value;

	if (json_stream_peek(stream, error) < 0)
		return NULL;
	for (size_t wanted = 4096;; wanted = 2 * input->length) {
		if (input_want(input, wanted, error))
			return NULL;
		value = json_loadb(input->text, input->length, flags, &failure);
		if (input->ended || (value ? (size_t)failure.position < input->length
					   : !is_at_end(input, &failure)))
			break;
		json_decref(value);
	}
	if (!value) {
		if (is_at_end(input, &failure))
			ran_out(stream, error);
		else
			error_format(error, "line %zu: not JSON: %s; " REMEDY,
				     input->line +
					     (size_t)(failure.line > 0 ? failure.line - 1 : 0),
				     failure.text);
		return NULL;
	}
	stream->value_text = input->text;
	stream->value_length = (size_t)failure.position;
	stream->value_line = input->line;
	input_consume(input, stream->value_length);
	return value;
}

json_t *json_stream_key(struct json_stream *stream, struct error *error)
{
	json_t *key = json_stream_value(stream, error);

	if (!key)
		return NULL;
	if (!json_is_string(key))
		error_format(error, "line %zu: not JSON: a quoted field name expected; " REMEDY,
			     stream->value_line);
	else if (expect(stream, ':', error) == 0)
		return key;
	json_decref(key);
	return NULL;
}

size_t json_stream_field_line(const struct json_stream *stream, const char *field)
{
	char quoted[64];
	int length = snprintf(quoted, sizeof(quoted), "\"%s\"", field);
	const char *place =
		length < (int)sizeof(quoted)
			? memmem(stream->value_text, stream->value_length, quoted, (size_t)length)
			: NULL;

	return stream->value_line +
	       (place ? input_count_lines(stream->value_text, (size_t)(place - stream->value_text))
		      : 0);
}
