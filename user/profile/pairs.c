/* SPDX-License-Identifier: MIT */
#include "profile/pairs.h"

#include <math.h>
#include <stdlib.h>

/* This share of the pairs is left out at each end, as a run may have lost its CPU. */
#define TRIMMED_SHARE 0.2

static int compare_doubles(const void *first, const void *second)
{
	return (*(const double *)first > *(const double *)second) -
	       (*(const double *)first < *(const double *)second);
}

/* The variance of a trimmed mean comes from the values with their ends clamped (Tukey and
 * McLaughlin). */
static struct paired_change trimmed_mean(double *values, size_t count)
{
	size_t cut = (size_t)(TRIMMED_SHARE * (double)count);
	double kept = (double)(count - 2 * cut), inner_sum = 0, sum = 0, squares = 0;

	qsort(values, count, sizeof(*values), compare_doubles);
	for (size_t index = 0; index < count; index++) {
		double clamped = fmin(fmax(values[index], values[cut]), values[count - cut - 1]);

		inner_sum += index >= cut && index < count - cut ? clamped : 0;
		sum += clamped;
		squares += clamped * clamped;
	}
	squares = fmax(0, squares - sum * sum / (double)count);
	return (struct paired_change){ inner_sum / kept,
				       { squares / (kept * (kept - 1)), kept - 1, (double)count } };
}

bool pairs_compare(const struct spread *old, uint32_t old_index, const struct spread *new,
		   uint32_t new_index, struct paired_change *change)
{
	double logs[PAIRS_MAX];
	size_t count = 0;

	if (old->runs != new->runs || old->runs > PAIRS_MAX)
		return false;
	for (size_t run = 0; run < old->runs; run++) {
		double before = spread_in_run(old, old_index, run),
		       after = spread_in_run(new, new_index, run);

		if (before > 0 && after > 0)
			logs[count++] = log(after / before);
	}
	if (count >= PAIRS_MIN)
		*change = trimmed_mean(logs, count);
	return count >= PAIRS_MIN;
}
