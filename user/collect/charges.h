/* SPDX-License-Identifier: MIT */
/* Adds what the watchers have charged to one program's places to the paths that they stand for. */
#ifndef SPANBPF_COLLECT_CHARGES_H
#define SPANBPF_COLLECT_CHARGES_H

#include "base/key_table.h"
#include "collect/watcher.h"

struct source;
struct collector;

/* All zeros is a new one. */
struct charge_book {
	struct charge_record *records;
	size_t count, capacity;
	struct key_table by_address; /* to a record's index plus 1 */
};

/* Starts watching a source that has been captured, with the threads that are asleep in it. */
int charges_start(struct source *source, struct collector *collector, struct error *error);
/* Uses the collector's readings. Absences that have not ended count up to `now_nanos`. */
int charges_apply(struct source *source, struct collector *collector, uint64_t now_nanos,
		  bool baseline, struct error *error);
void charges_stop(struct source *source, struct collector *collector);

#endif
