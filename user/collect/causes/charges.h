/* SPDX-License-Identifier: MIT */
/* Adds what the kernel has charged to one program's places to the paths that they stand for. */
#ifndef SPANBPF_COLLECT_CAUSES_CHARGES_H
#define SPANBPF_COLLECT_CAUSES_CHARGES_H

#include "base/key_table.h"
#include "collect/kernel/watcher.h"

struct tracee;
struct collector;

/* All zeros is a new one. Both are by a hash of the place. */
struct charge_book {
	KEYED_ARRAY(struct charge_record) records;
	KEYED_ARRAY(struct bucket_totals) buckets; /* as last shown */
};

/* Uses the collector's reading. What has not ended counts up to the tracee's last capture. */
int charges_apply(struct tracee *tracee, struct collector *collector, bool baseline,
		  struct error *error);
void charges_release(struct charge_book *book);

#endif
