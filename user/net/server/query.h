/* SPDX-License-Identifier: MIT */
/* A request's parameters: which windows, and how to show them. */
#ifndef SPANBPF_NET_SERVER_QUERY_H
#define SPANBPF_NET_SERVER_QUERY_H

#include "agent/channel/channel.h"
#include "format/render/renderer.h"

/* Texts point into the request. */
struct query {
	int64_t seconds_nanos, last_nanos;	/* 0: not given */
	int64_t from_unix_nanos, to_unix_nanos; /* query_check works these out */
	const char *last_text, *from_text, *to_text;
	const char *target, *format, *normalize;
	struct grouping grouping;
	struct selection selection;
	bool keep_waits, why, offers_native, is_for_pyroscope;
	/* For the page: */
	bool is_for_page;
	const char *call, *path;
	char call_target[TARGET_NAME_BYTES];
};

void query_init(struct query *query, bool is_for_page);
/* Ignores an empty value, which forms send. Returns 1 for an unknown key, and otherwise 0 or -1. */
int query_add(struct query *query, const char *key, const char *value, struct error *error);
int query_check(struct query *query, struct error *error);
/* True if the request names a time, in the past or to come. */
bool query_says_when(const struct query *query);
void query_release(struct query *query);

#endif
