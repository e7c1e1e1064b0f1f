/* SPDX-License-Identifier: MIT */
#include "profile/split.h"

#include <math.h>

/* The kernel's maps and the arena are read a moment apart, so absences can seem too long. */
static void split_total(quantity *values)
{
	values[METRIC_BLOCKED] = fminl(values[METRIC_BLOCKED], values[METRIC_TOTAL]);
	values[METRIC_RUN_QUEUE] =
		fminl(values[METRIC_RUN_QUEUE], values[METRIC_TOTAL] - values[METRIC_BLOCKED]);
	values[METRIC_OFF_CPU] = values[METRIC_BLOCKED] + values[METRIC_RUN_QUEUE];
	values[METRIC_ON_CPU] = values[METRIC_TOTAL] - values[METRIC_OFF_CPU];
}

void split_finish(struct profile *profile)
{
	for (size_t index = profile->path_count - 1;
	     (profile->metrics & METRICS_OPTIONAL) && index > 0; index--) {
		struct path *path = &profile->paths[index];

		if (profile->metrics & METRICS_SCHED)
			split_total(path->values);
		for (int metric = METRIC_FIRST_OPTIONAL; path->parent && metric < METRIC_KINDS;
		     metric++)
			profile->paths[path->parent].values[metric] += path->values[metric];
	}
}
