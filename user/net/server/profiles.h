/* SPDX-License-Identifier: MIT */
/* Finds the windows that a request asks for, and writes them in a format. */
#ifndef SPANBPF_NET_SERVER_PROFILES_H
#define SPANBPF_NET_SERVER_PROFILES_H

#include "net/server/query.h"
#include "net/store/store.h"

/* The windows that a route shows when the request names no time. */
enum usual {
	USUAL_RECENT,
	USUAL_LATEST,
	USUAL_COMING
};

/* Start with all zeros. */
struct gathered {
	struct window_list windows;
	struct annotations annotations; /* those of no window; only for the page */
	bool are_slices;		/* of a pull, which are parts of one window */
};

/* `is_one_by_one` if the windows are not to be added up. */
int profiles_gather(struct store *store, const struct settings *settings, const struct query *query,
		    enum usual usual, bool is_one_by_one, struct gathered *gathered,
		    struct error *error);
void profiles_release(struct gathered *gathered);

/* Writes their sum. A page can say that it lacks a metric, so for one that is no failure. */
int profiles_write_sum(FILE *out, struct renderer renderer, const struct gathered *gathered,
		       struct error *error);
int profiles_write_each(FILE *out, struct renderer renderer, const struct gathered *gathered,
			struct error *error);

#endif
