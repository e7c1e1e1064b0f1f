/* SPDX-License-Identifier: MIT */
#include "profile/split.h"

#include <math.h>

static quantity fit(quantity amount, quantity room, double *carry)
{
	quantity wanted = amount + *carry, given = fminl(wanted, room);

	*carry = (double)(wanted - given);
	return given;
}

/* The kernel's maps and the arena are read a moment apart, so a little can spill over. */
static void split_total(quantity *values, struct split_carry *carry)
{
	values[METRIC_BLOCKED] =
		fit(values[METRIC_BLOCKED], values[METRIC_TOTAL], &carry->blocked_nanos);
	values[METRIC_RUN_QUEUE] =
		fit(values[METRIC_RUN_QUEUE], values[METRIC_TOTAL] - values[METRIC_BLOCKED],
		    &carry->run_queue_nanos);
	values[METRIC_OFF_CPU] = values[METRIC_BLOCKED] + values[METRIC_RUN_QUEUE];
	values[METRIC_ON_CPU] = values[METRIC_TOTAL] - values[METRIC_OFF_CPU];
}

void split_finish(struct profile *profile, struct split_carry *carries_by_path)
{
	for (size_t index = profile->path_count - 1;
	     (profile->metrics & METRICS_OPTIONAL) && index > 0; index--) {
		struct path *path = &profile->paths[index];

		if (profile->metrics & METRICS_SCHED)
			split_total(path->values, &carries_by_path[index]);
		for (int metric = METRIC_FIRST_OPTIONAL; path->parent && metric < METRIC_KINDS;
		     metric++)
			profile->paths[path->parent].values[metric] += path->values[metric];
	}
}
