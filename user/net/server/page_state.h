/* SPDX-License-Identifier: MIT */
/* What the agent's page is told beside a profile: the targets, the range, and any trouble. */
#ifndef SPANBPF_NET_SERVER_PAGE_STATE_H
#define SPANBPF_NET_SERVER_PAGE_STATE_H

#include "net/server/query.h"
#include "net/store/store.h"

/* Lists the targets of the settings, and then those that only the history has. */
int page_list_targets(struct store *store, const struct settings *settings, struct words **names,
		      struct error *error);
/* Returns the target to show if the address names none: the first that has a process. */
const char *page_usual_target(struct store *store, const struct settings *settings);

struct page_request {
	const struct query *query; /* NULL if the page only asks whether there is anything new */
	const char *problem;	   /* why the request cannot be met; or NULL */
	int64_t changes;	   /* of the history, from before it was read */
	size_t rows;		   /* how many of its rows were read */
};

/* Writes a JSON object. */
int page_write_state(FILE *out, struct store *store, const struct settings *settings,
		     const struct page_request *request, struct error *error);

#endif
