/* SPDX-License-Identifier: MIT */
#include "os/timebase.h"

#include <math.h>

#define PAIRING_TRIES 4

/* Reads both clocks a few times, and keeps the pair that was read closest together. */
struct instant instant_now(void)
{
	struct instant best = { { 0 } };
	uint64_t best_gap = UINT64_MAX;

	for (int attempt = 0; attempt < PAIRING_TRIES; attempt++) {
		uint64_t before = span_clock_read(SPAN_CLOCK_COUNTER);
		uint64_t nanos = span_clock_read(SPAN_CLOCK_MONOTONIC);
		uint64_t gap = span_clock_read(SPAN_CLOCK_COUNTER) - before;

		if (gap <= best_gap) {
			best_gap = gap;
			best.cycles[SPAN_CLOCK_COUNTER] = before + gap / 2;
			best.cycles[SPAN_CLOCK_MONOTONIC] = nanos;
		}
	}
	return best;
}

void timebase_start(struct timebase *timebase)
{
	struct instant now;

	timebase->unix_offset_nanos = clock_nanos(CLOCK_REALTIME) - clock_nanos(CLOCK_MONOTONIC);
	timebase->origin = instant_now();
	do
		now = instant_now();
	while (now.cycles[SPAN_CLOCK_MONOTONIC] - timebase->origin.cycles[SPAN_CLOCK_MONOTONIC] <
	       NANOS_PER_MILLI);
	timebase_refine(timebase, &now);
}

void timebase_refine(struct timebase *timebase, const struct instant *now)
{
	double nanos = (double)(now->cycles[SPAN_CLOCK_MONOTONIC] -
				timebase->origin.cycles[SPAN_CLOCK_MONOTONIC]);

	timebase->latest = *now;
	for (int kind = 0; kind < SPAN_CLOCK_KINDS; kind++)
		timebase->cycles_per_nano[kind] =
			(double)(now->cycles[kind] - timebase->origin.cycles[kind]) / nanos;
}

int64_t timebase_nanos(const struct timebase *timebase, enum span_clock clock, uint64_t cycles)
{
	double ago = (double)(int64_t)(timebase->latest.cycles[clock] - cycles) /
		     timebase->cycles_per_nano[clock];

	return (int64_t)timebase->latest.cycles[SPAN_CLOCK_MONOTONIC] -
	       llrint(fmax(-0x1p61, fmin(0x1p61, ago)));
}
