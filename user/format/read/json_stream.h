/* SPDX-License-Identifier: MIT */
/* Feeds a saved file to the JSON parser, and tells a file that was cut short from a damaged one. */
#ifndef SPANBPF_FORMAT_READ_JSON_STREAM_H
#define SPANBPF_FORMAT_READ_JSON_STREAM_H

#include "format/read/input.h"
#include "json/parser.h"

#define JSON_STREAM_REMEDY "give a file that spanbpf or MongoDB's profiler wrote as JSON"

/*
 * Shows the visitor every top-level value, up to the end of the input. On failure, `*cut_short`
 * says whether the only fault was that the text stopped in the middle of a value.
 */
int json_stream_read(struct input *input, const struct json_visitor *visitor, bool *cut_short,
		     struct error *error);

#endif
