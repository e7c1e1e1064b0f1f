/* SPDX-License-Identifier: MIT */
/*
 * Writes JSON onto a stream, value by value, and keeps track of the commas. All of the project's
 * JSON is written here. The writer allocates nothing and cannot fail; the caller checks the stream.
 *
 * In each function, `key` names a member of an object. It is NULL in an array and at the top.
 * Keys and strings are escaped so that the result is also safe on a terminal and inside an HTML
 * script element. A byte that is not UTF-8 becomes U+FFFD, and NaN and infinity become null.
 */
#ifndef SPANBPF_JSON_WRITER_H
#define SPANBPF_JSON_WRITER_H

#include "json/node.h"

#include <stdio.h>

/* The caller sets the first two fields, and zeroes the rest. */
struct json_writer {
	FILE *out;
	unsigned int indent; /* spaces for each level; 0 writes the value on one line */

	unsigned int depth;
	bool has_members; /* the innermost open array or object is not empty */
	bool break_line;
};

void json_open_object(struct json_writer *json, const char *key);
void json_close_object(struct json_writer *json);
void json_open_array(struct json_writer *json, const char *key);
void json_close_array(struct json_writer *json);

void json_put_string(struct json_writer *json, const char *key, const char *text);
/* Writes every digit of a whole number that fits in an int64_t, and nine or more of any other. */
void json_put_number(struct json_writer *json, const char *key, quantity value);
void json_put_unsigned(struct json_writer *json, const char *key, uint64_t value);
/* Writes exactly this many digits after the point. */
void json_put_fixed(struct json_writer *json, const char *key, quantity value, int decimals);
/* Writes nanoseconds as milliseconds, to the microsecond. */
void json_put_millis(struct json_writer *json, const char *key, int64_t nanos);
/* Writes at most this many significant digits. */
void json_put_real(struct json_writer *json, const char *key, double value, int digits);
void json_put_bool(struct json_writer *json, const char *key, bool value);
void json_put_null(struct json_writer *json, const char *key);
/* Writes a parsed value and all that is inside it. A string ends at its first NUL. */
void json_put_node(struct json_writer *json, const char *key, const struct json_node *node);

/* Puts the next value or closing bracket on a new line. */
void json_break_line(struct json_writer *json);

#endif
