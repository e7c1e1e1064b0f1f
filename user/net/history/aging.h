/* SPDX-License-Identifier: MIT */
/*
 * Adds to a history, and keeps it within its limits.
 *
 * Every four neighbours of one level are added up into a sum of the next, so a long range is read
 * from few rows. When room is short, the sums that are shortest for their age lose their parts. The
 * past thus gets coarser and not shorter, and its counts stay exact.
 */
#ifndef SPANBPF_NET_HISTORY_AGING_H
#define SPANBPF_NET_HISTORY_AGING_H

#include "net/history/rows.h"

struct aging {
	int64_t age_nanos_max;
	size_t bytes_max;
	bool keeps_parts;  /* otherwise a sum is made only to save room */
	int64_t evictions; /* windows and annotations that were removed early, for want of room */
	struct damage damage;
};

void aging_add_window(struct database *database, struct aging *aging,
		      const struct kept_window *window);
/* For an annotation that belongs to no window. */
void aging_add_annotation(struct database *database, struct aging *aging, const char *target,
			  const struct annotation *annotation);
void aging_trim(struct database *database, struct aging *aging, int64_t now_unix_nanos);

#endif
