/* SPDX-License-Identifier: MIT */
#include "collect/arena/untimed.h"

#include <math.h>

struct untimed_delta untimed_advance(struct untimed_record *record,
				     const struct grant_sample *sample, uint64_t now_cycles)
{
	uint64_t grants = sample->grants - record->grants,
		 cycles = sample->granted_cycles - record->granted_cycles;
	uint64_t since = sample->since_cycles > record->timed_to_cycles ? sample->since_cycles
									: record->timed_to_cycles;
	struct untimed_delta delta = {
		.calls = sample->untimed / 2 - record->calls,
		.error_cycles =
			sqrt((double)(sample->variance - record->variance) * ARENA_VARIANCE_UNIT),
		.open_cycles = sample->untimed % 2 && now_cycles > since ? now_cycles - since : 0,
	};
	double mean = grants ? (double)cycles / (double)grants : record->mean_cycles;

	*record = (struct untimed_record){
		sample->untimed / 2, sample->grants, sample->granted_cycles,
		sample->variance,    now_cycles,     mean
	};
	if (delta.calls > DELTA_MAX || grants > DELTA_MAX ||
	    mean * (double)delta.calls > (double)DELTA_MAX) {
		record->mean_cycles = 0;
		return (struct untimed_delta){ .is_corrupt = true };
	}
	delta.cycles = mean * (double)delta.calls;
	return delta;
}

int untimed_add_bins(struct histogram *into, const struct histogram *bins, uint64_t calls,
		     double usual_nanos, struct error *error)
{
	double all = 0, below = 0, given = 0;

	for (size_t bin = 0; bin < bins->count; bin++)
		all += bins->bins[bin].calls;
	if (all <= 0)
		return histogram_add(into, usual_nanos, (double)calls, error);
	/* Starts at the longest bin and rounds up, so that the rare long calls are all kept. */
	for (size_t bin = bins->count; bin-- > 0;) {
		double due =
			bin ? fmin(ceil((below += bins->bins[bin].calls) * (double)calls / all -
					1e-6),
				   (double)calls)
			    : (double)calls;

		if (histogram_add(into, bins->bins[bin].nanos, due - given, error))
			return -1;
		given = due;
	}
	return 0;
}
