/* SPDX-License-Identifier: MIT */
/* Calls that BPF has counted in buckets of duration. */
#ifndef SPANBPF_COLLECT_COUNTERS_BUCKETS_H
#define SPANBPF_COLLECT_COUNTERS_BUCKETS_H

#include "collect/counters/accumulator.h"

#include <spanbpf/charges.h>

/* Adds the bucket's growth since `*shown` to a path, and updates `*shown`. Path 0 gets nothing. */
int buckets_add(struct accumulator *accumulator, uint32_t path, struct bucket_totals *shown,
		const struct bucket_totals *totals, struct error *error);

#endif
