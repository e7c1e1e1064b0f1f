/* SPDX-License-Identifier: MIT */
/* Reads a window's "spans" and "slowCalls", which may come in either order. */
#ifndef SPANBPF_FORMAT_READ_JSON_SPANS_H
#define SPANBPF_FORMAT_READ_JSON_SPANS_H

#include "format/read/json_stream.h"
#include "profile/profile.h"

/* All zeros is a new one. */
struct json_spans {
	struct key_table places; /* from an id to its path */
	struct loose_call *calls;
	size_t call_count, call_capacity;
};

/* Each takes the array that is next in the stream. */
int json_spans_read(struct json_spans *spans, struct json_stream *stream, struct profile *profile,
		    struct error *error);
int json_spans_read_calls(struct json_spans *spans, struct json_stream *stream,
			  struct error *error);

/* Gives the slow calls to their paths, and the window's PID to calls that have none. */
int json_spans_finish(struct json_spans *spans, struct profile *profile, struct error *error);
void json_spans_release(struct json_spans *spans);

#endif
