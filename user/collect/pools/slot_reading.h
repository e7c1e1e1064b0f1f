/* SPDX-License-Identifier: MIT */
/* Adds the growth of a pool's arenas to an accumulator. A loader and the program itself share this.
 */
#ifndef SPANBPF_COLLECT_POOLS_SLOT_READING_H
#define SPANBPF_COLLECT_POOLS_SLOT_READING_H

#include "collect/pools/pool.h"

struct slot_reading {
	const struct pool_reader *reader;
	enum span_clock clock;
	const struct timebase *timebase;
	struct accumulator *accumulator;
	uint64_t now_cycles;
	/* The process whose inherited spans are shown, since its parent is not. */
	uint64_t first_id;
	/* If the reader cannot see idle threads, when its spans were turned on. Otherwise 0. */
	uint64_t blind_since_cycles;
};

int slot_capture(struct open_slot *slot, const struct slot_reading *reading, struct error *error);
/* Applies the last capture. A final slot is then spent. */
int slot_apply(struct open_slot *slot, const struct slot_reading *reading, struct ledger *ledger,
	       struct function_namer namer, struct error *error);
/* Adds the losses that belong to no arena. */
int pool_apply_losses(struct pool *pool, struct accumulator *accumulator, struct error *error);

#endif
