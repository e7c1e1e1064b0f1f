/* SPDX-License-Identifier: MIT */
/*
 * Builds the tree of a window from the members of its "spans" and "slowCalls". The two arrays may
 * come in either order, and a span may come before its parent.
 */
#ifndef SPANBPF_FORMAT_READ_JSON_SPANS_H
#define SPANBPF_FORMAT_READ_JSON_SPANS_H

#include "profile/profile.h"
#include "json/node.h"

/* All zeros is an empty one. It owns what it points to. */
struct json_spans {
	size_t span_count;
	struct key_table paths; /* from a span's id to the index of its path */
	/* The spans that are not in the tree yet. Item 0 is unused, so that index 0 means none. */
	struct saved_span *deferred;
	size_t deferred_count, deferred_capacity;
	struct key_table deferred_by_id;
	struct saved_call *calls;
	size_t call_count, call_capacity;
};

/* Takes one member of "spans". */
int json_spans_add(struct json_spans *spans, const struct json_node *object,
		   struct profile *profile, struct error *error);
/* Call this at the end of "spans". It puts the deferred spans into the tree. */
int json_spans_end(struct json_spans *spans, struct profile *profile, struct error *error);

/* Takes one member of "slowCalls". */
int json_spans_add_call(struct json_spans *spans, const struct json_node *object,
			struct error *error);

/* Gives the slow calls to their paths, and the window's PID to the calls that have none. */
int json_spans_finish(struct json_spans *spans, struct profile *profile, struct error *error);
void json_spans_release(struct json_spans *spans);

#endif
