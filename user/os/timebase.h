/* SPDX-License-Identifier: MIT */
/* Moments on both span clocks, and the rate that turns cycles into nanoseconds. */
#ifndef SPANBPF_OS_TIMEBASE_H
#define SPANBPF_OS_TIMEBASE_H

#include "base/now.h"

#include <spanbpf/clock.h>

struct instant {
	uint64_t cycles[SPAN_CLOCK_KINDS];
};

struct timebase {
	struct instant origin;
	double cycles_per_nano[SPAN_CLOCK_KINDS];
	struct instant latest;
	int64_t unix_offset_nanos; /* from CLOCK_MONOTONIC */
};

struct instant instant_now(void);

/* Takes a millisecond, which gives the rate to about 1 part in 10,000. */
void timebase_start(struct timebase *timebase);
/* Improves the rate by using all the time that has passed since the start. */
void timebase_refine(struct timebase *timebase, const struct instant *now);
/* Converts a recent reading of a span clock to CLOCK_MONOTONIC. */
int64_t timebase_nanos(const struct timebase *timebase, enum span_clock clock, uint64_t cycles);

#endif
