/* SPDX-License-Identifier: MIT */
/* What the agent serves, apart from how HTTP carries it. */
#ifndef SPANBPF_NET_SERVER_ROUTES_H
#define SPANBPF_NET_SERVER_ROUTES_H

#include "net/metrics/series_text.h"
#include "net/server/query.h"
#include "net/store/store.h"

struct answer {
	unsigned int status;
	const char *type;
	struct blob *body;	  /* NULL for a failure, which the error tells of */
	struct series_text *rest; /* what follows the body, or NULL */
	struct error error;
};

/* Returns true if the route ignores parameters that it does not know. */
bool route_is_lenient(const char *path);
void route_answer(struct store *store, const char *path, struct query *query,
		  struct answer *answer);

#endif
