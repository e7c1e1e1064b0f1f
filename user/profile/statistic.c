/* SPDX-License-Identifier: MIT */
#include "profile/statistic.h"

#include <math.h>

const char *statistic_kind_name(int kind)
{
	if (kind == STATISTIC_CALLS)
		return "calls";
	return kind == STATISTIC_MEAN ? "mean" : percentiles[kind].name;
}

struct statistic statistic_choose(int kind, enum metric metric)
{
	if (kind == STATISTIC_CALLS || (kind == STATISTIC_MEAN && metric == METRIC_COUNT))
		return (struct statistic){ STATISTIC_CALLS, METRIC_COUNT };
	return (struct statistic){ kind, kind == STATISTIC_MEAN ? metric : METRIC_NET };
}

const char *statistic_name(struct statistic statistic)
{
	if (statistic.kind == STATISTIC_MEAN && statistic.metric != METRIC_NET)
		return metrics[statistic.metric].option_name;
	return statistic_kind_name(statistic.kind);
}

bool statistic_is_per_call(struct statistic statistic)
{
	return statistic.kind != STATISTIC_CALLS && metrics[statistic.metric].kind != METRIC_LEVEL;
}

bool statistic_is_time(struct statistic statistic)
{
	return metrics[statistic.metric].unit == UNIT_NANOS;
}

double statistic_of(const struct path *path, struct statistic statistic)
{
	quantity calls = path->values[METRIC_COUNT];
	quantity sum = statistic.metric == METRIC_NET ? path_call_nanos(path)
						      : path_value(path, statistic.metric);

	if (statistic.kind > STATISTIC_MEAN)
		return path->histogram.count ? (double)path_percentile(path, statistic.kind) : NAN;
	if (calls <= 0)
		return NAN;
	return (double)(statistic_is_per_call(statistic) ? sum / calls : sum);
}

struct quantity_text statistic_text(struct statistic statistic, double value)
{
	return isnan(value) ? (struct quantity_text){ "-" } : metric_text(statistic.metric, value);
}
