/* SPDX-License-Identifier: MIT */
#include "profile/estimate.h"

#include <math.h>
#include <spanbpf/arena.h>

#define TIMED_CALLS_MIN 30
/*
 * If the longest call, scaled up to the calls that it stands for, is over 1/8 of the error, then
 * fewer than 64 such calls would explain the whole error.
 */
#define TAIL_RATIO 8
/* Fractions of the total. A longest call or gaps below these never make an estimate doubtful. */
#define TAIL_SHARE 0.002L
#define GAPS_SHARE 0.01L

bool estimate_is_doubtful(const struct path *path, quantity divisor)
{
	const quantity *values = path->values;
	quantity timed = (values[METRIC_COUNT] - values[METRIC_UNTIMED]) * divisor;
	quantity error = values[METRIC_ERROR], total = values[METRIC_TOTAL];

	if (values[METRIC_GAPS] > fmaxl(error, total * GAPS_SHARE))
		return true;
	if (!path_is_sampled(path))
		return false;
	return timed < TIMED_CALLS_MIN ||
	       values[METRIC_MAX] * fmaxl(values[METRIC_UNTIMED] / timed, ARENA_PERIOD_MIN) >
		       fmaxl(error / TAIL_RATIO, total * TAIL_SHARE);
}

quantity estimate_error_percent(const struct path *path)
{
	quantity nanos = fmaxl(path->values[METRIC_NET], path->values[METRIC_ERROR]);

	return nanos > 0 ? 100 * path->values[METRIC_ERROR] / nanos : 0;
}

struct quantity_text estimate_spell_error(const struct path *path, quantity divisor)
{
	bool is_doubtful = estimate_is_doubtful(path, divisor);

	if (!path_is_sampled(path) && !is_doubtful)
		return (struct quantity_text){ "-" };
	return quantity_fixed((double)estimate_error_percent(path), 1, is_doubtful ? "%?" : "%");
}
