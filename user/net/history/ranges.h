/* SPDX-License-Identifier: MIT */
/*
 * Chooses and reads the rows of a history that cover a range of time, each call in one of them.
 */
#ifndef SPANBPF_NET_HISTORY_RANGES_H
#define SPANBPF_NET_HISTORY_RANGES_H

#include "net/history/rows.h"

struct range {
	const char *target; /* NULL for all */
	int64_t from_unix_nanos, to_unix_nanos;
	bool is_latest; /* asks for the target's last window, and not for a time */
	/* Sums give way to their parts while the rows stay within these. */
	size_t packed_bytes_max, rows_max;
};

/* Adds the windows that reach into the range to the list. */
void ranges_read(struct database *database, const struct range *range, struct window_list *list,
		 struct damage *damage);
/* Adds the target's annotations that belong to no window. */
void ranges_read_annotations(struct database *database, const struct range *range,
			     struct annotations *annotations);

#endif
