/* SPDX-License-Identifier: MIT */
/*
 * BPF charges blocked time, system calls, faults and counters to the span address at which they
 * happen. This module adds the growth of those totals to the paths that the addresses stand for.
 */
#ifndef SPANBPF_COLLECT_CAUSES_CHARGES_H
#define SPANBPF_COLLECT_CAUSES_CHARGES_H

#include "base/key_table.h"
#include "collect/causes/watched_tracee.h"

/* One tracee's totals as of the last snapshot. Start with all zeros. */
struct charge_book {
	KEYED_ARRAY(struct charge_record) records; /* by span address and system call */
	KEYED_ARRAY(struct bucket_totals) buckets; /* by those two and the bucket */
};

/* A wait or a system call that has not ended counts up to the tracee's last capture. */
int charges_apply(struct charge_book *book, const struct watched_tracee *tracee,
		  const struct watcher_reading *reading, bool baseline, struct error *error);
void charges_release(struct charge_book *book);

#endif
