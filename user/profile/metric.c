/* SPDX-License-Identifier: MIT */
#include "profile/metric.h"

#include <stddef.h>

const struct metric_info metrics[METRIC_KINDS] = {
	[METRIC_TOTAL] = { "total", "totalNanos", "totalNanos", METRIC_FLOW, true, false, NULL,
			   NULL },
	[METRIC_NET] = { "net", "netNanos", "netNanos", METRIC_FLOW, true, true, NULL, NULL },
	[METRIC_EXCLUSIVE] = { "exclusive", "exclusiveNanos", "exclusive_nanos", METRIC_FLOW, true,
			       true, NULL, NULL },
	[METRIC_COUNT] = { "count", "count", "count", METRIC_FLOW, false, false, NULL, NULL },
	[METRIC_KERNEL_COUNT] = { NULL, "kernelCount", "kernelCount", METRIC_FLOW, false, false,
				  NULL, NULL },
	[METRIC_OPEN] = { NULL, "open", "open", METRIC_LEVEL, false, false, NULL, NULL },
	[METRIC_MAX] = { NULL, "maxNanos", "maxNanos", METRIC_PEAK, true, false, NULL, NULL },
	[METRIC_ON_CPU] = { "on-cpu", "onCpuNanos", "onCpuNanos", METRIC_FLOW, true, false,
			    "on cpu", "--sched" },
	[METRIC_BLOCKED] = { "blocked", "blockedNanos", "blockedNanos", METRIC_FLOW, true, false,
			     "blocked", "--sched" },
	[METRIC_RUN_QUEUE] = { "run-queue", "runQueueNanos", "runQueueNanos", METRIC_FLOW, true,
			       false, "run queue", "--sched" },
	[METRIC_OFF_CPU] = { "off-cpu", "offCpuNanos", "offCpuNanos", METRIC_FLOW, true, false,
			     NULL, "--sched" },
	[METRIC_VOLUNTARY_SWITCHES] = { "voluntary-switches", "voluntarySwitches",
					"voluntarySwitches", METRIC_FLOW, false, false, "sleeps",
					"--sched" },
	[METRIC_INVOLUNTARY_SWITCHES] = { "involuntary-switches", "involuntarySwitches",
					  "involuntarySwitches", METRIC_FLOW, false, false,
					  "preempts", "--sched" },
	[METRIC_MINOR_FAULTS] = { "minor-faults", "minorFaults", "minorFaults", METRIC_FLOW, false,
				  false, "minor", "--faults" },
	[METRIC_MAJOR_FAULTS] = { "major-faults", "majorFaults", "majorFaults", METRIC_FLOW, false,
				  false, "major", "--faults" },
};

const struct percentile_info percentiles[PERCENTILE_KINDS] = {
	[PERCENTILE_50] = { "p50", "p50Nanos", 500 },
	[PERCENTILE_90] = { "p90", "p90Nanos", 900 },
	[PERCENTILE_99] = { "p99", "p99Nanos", 990 },
	[PERCENTILE_999] = { "p999", "p999Nanos", 999 },
};

struct quantity_text metric_text(enum metric metric, quantity value)
{
	return metrics[metric].is_time ? quantity_time(value) : quantity_count(value);
}
