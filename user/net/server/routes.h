/* SPDX-License-Identifier: MIT */
/* What the agent serves, apart from how HTTP carries it. */
#ifndef SPANBPF_NET_SERVER_ROUTES_H
#define SPANBPF_NET_SERVER_ROUTES_H

#include "net/metrics/series_text.h"
#include "net/server/query.h"
#include "net/store/store.h"

struct request {
	const char *path;
	const char *accept; /* the header; or NULL */
	uint64_t client;    /* the same for each request from one program on one host */
	struct query query;
	bool is_bad; /* its parameters are, and the answer has the error already */
};

struct answer {
	unsigned int status;
	const char *type;
	struct blob *body;	  /* if NULL, the error is the body */
	struct series_text *rest; /* what follows the body, or NULL */
	struct error error;
};

/* Returns true if the route ignores parameters that it does not know. */
bool route_is_lenient(const char *path);
bool route_is_for_page(const char *path);
void route_answer(struct store *store, struct request *request, struct answer *answer);

#endif
