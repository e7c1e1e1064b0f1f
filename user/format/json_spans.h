/* SPDX-License-Identifier: MIT */
/* Reads a window's "spans" array into a tree. Spans may come in any order. */
#ifndef SPANBPF_FORMAT_JSON_SPANS_H
#define SPANBPF_FORMAT_JSON_SPANS_H

#include "format/json_stream.h"
#include "profile/profile.h"

/* The array's opening bracket is next in the stream. */
int json_spans_read(struct json_stream *stream, struct profile *profile, struct error *error);

#endif
