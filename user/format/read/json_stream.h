/* SPDX-License-Identifier: MIT */
/*
 * Steps through the outer arrays and objects of a JSON text, so that a file of any size is read
 * one span at a time. jansson parses every key and value.
 */
#ifndef SPANBPF_FORMAT_READ_JSON_STREAM_H
#define SPANBPF_FORMAT_READ_JSON_STREAM_H

#include "format/read/input.h"

#include <jansson.h>

struct json_stream {
	struct input *input;
	bool ran_out; /* the last error was that the text stopped too soon */
	/* The text of the last value, until the next call. */
	const char *value_text;
	size_t value_length, value_line;
};

/* The next character that is not blank, left in place; 0 at the end, or -1. */
int json_stream_peek(struct json_stream *stream, struct error *error);

/*
 * Steps to the next member of an array or object: 1 if there is one, 0 after `closer`, or -1.
 * `*count` starts at 0, with the opening bracket next in the stream.
 */
int json_stream_next(struct json_stream *stream, char closer, size_t *count, struct error *error);

/* The caller releases the result with json_decref. A key takes its colon with it. */
json_t *json_stream_key(struct json_stream *stream, struct error *error);
json_t *json_stream_value(struct json_stream *stream, struct error *error);

/* The line of the last value on which a field is. */
size_t json_stream_field_line(const struct json_stream *stream, const char *field);

#endif
