/* SPDX-License-Identifier: MIT */
/* A request's parameters: which windows, and how to show them. */
#ifndef SPANBPF_NET_SERVER_QUERY_H
#define SPANBPF_NET_SERVER_QUERY_H

#include "format/render/renderer.h"

/* Texts point into the request. */
struct query {
	int64_t seconds_nanos, last_nanos; /* 0: not given */
	int64_t from_unix_nanos, to_unix_nanos;
	const char *last_text, *from_text, *to_text;
	const char *target, *format, *normalize;
	struct grouping grouping;
	struct selection selection;
	bool keep_waits, why;
};

void query_init(struct query *query);
/* Ignores an empty value, which forms send. Returns 1 for an unknown key, and otherwise 0 or -1. */
int query_add(struct query *query, const char *key, const char *value, struct error *error);
int query_check(const struct query *query, struct error *error);
void query_release(struct query *query);

#endif
