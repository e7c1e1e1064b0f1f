/* SPDX-License-Identifier: MIT */
#include "profile/metric.h"

#include <stddef.h>

const struct metric_info metrics[METRIC_KINDS] = {
	[METRIC_TOTAL] = { "total", "totalNanos", "totalNanos", METRIC_FLOW, true, false },
	[METRIC_NET] = { "net", "netNanos", "netNanos", METRIC_FLOW, true, true },
	[METRIC_EXCLUSIVE] = { "exclusive", "exclusiveNanos", "exclusive_nanos", METRIC_FLOW, true,
			       true },
	[METRIC_COUNT] = { "count", "count", "count", METRIC_FLOW, false, false },
	[METRIC_KERNEL_COUNT] = { NULL, "kernelCount", "kernelCount", METRIC_FLOW, false, false },
	[METRIC_OPEN] = { NULL, "open", "open", METRIC_LEVEL, false, false },
	[METRIC_MAX] = { NULL, "maxNanos", "maxNanos", METRIC_PEAK, true, false },
};

const struct percentile_info percentiles[PERCENTILE_KINDS] = {
	[PERCENTILE_50] = { "p50", "p50Nanos", 500 },
	[PERCENTILE_90] = { "p90", "p90Nanos", 900 },
	[PERCENTILE_99] = { "p99", "p99Nanos", 990 },
	[PERCENTILE_999] = { "p999", "p999Nanos", 999 },
};
