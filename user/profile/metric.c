/* SPDX-License-Identifier: MIT */
#include "profile/metric.h"

#include <stddef.h>

const struct metric_info metrics[METRIC_KINDS] = {
	[METRIC_TOTAL] = { "total", "totalNanos", "totalNanos", METRIC_FLOW, UNIT_NANOS, false,
			   NULL, NULL },
	[METRIC_NET] = { "net", "netNanos", "netNanos", METRIC_FLOW, UNIT_NANOS, true, NULL, NULL },
	[METRIC_EXCLUSIVE] = { "exclusive", "exclusiveNanos", "exclusive_nanos", METRIC_FLOW,
			       UNIT_NANOS, true, NULL, NULL },
	[METRIC_COUNT] = { "count", "count", "count", METRIC_FLOW, UNIT_COUNT, false, NULL, NULL },
	[METRIC_KERNEL_COUNT] = { NULL, "kernelCount", "kernelCount", METRIC_FLOW, UNIT_COUNT,
				  false, NULL, NULL },
	[METRIC_OPEN] = { NULL, "open", "open", METRIC_LEVEL, UNIT_COUNT, false, NULL, NULL },
	[METRIC_MAX] = { NULL, "maxNanos", "maxNanos", METRIC_PEAK, UNIT_NANOS, false, NULL, NULL },
	[METRIC_UNTIMED] = { NULL, "untimedCount", "untimedCount", METRIC_FLOW, UNIT_COUNT, false,
			     NULL, NULL },
	[METRIC_ERROR] = { NULL, "stdErrorNanos", "stdErrorNanos", METRIC_SPREAD, UNIT_NANOS, false,
			   NULL, NULL },
	[METRIC_GAPS] = { NULL, "gapNanos", "gapNanos", METRIC_FLOW, UNIT_NANOS, false, NULL,
			  NULL },
	[METRIC_ON_CPU] = { "on-cpu", "onCpuNanos", "onCpuNanos", METRIC_FLOW, UNIT_NANOS, false,
			    "on cpu", "--sched" },
	[METRIC_BLOCKED] = { "blocked", "blockedNanos", "blockedNanos", METRIC_FLOW, UNIT_NANOS,
			     false, "blocked", "--sched" },
	[METRIC_RUN_QUEUE] = { "run-queue", "runQueueNanos", "runQueueNanos", METRIC_FLOW,
			       UNIT_NANOS, false, "run queue", "--sched" },
	[METRIC_OFF_CPU] = { "off-cpu", "offCpuNanos", "offCpuNanos", METRIC_FLOW, UNIT_NANOS,
			     false, NULL, "--sched" },
	[METRIC_VOLUNTARY_SWITCHES] = { "voluntary-switches", "voluntarySwitches",
					"voluntarySwitches", METRIC_FLOW, UNIT_COUNT, false,
					"sleeps", "--sched" },
	[METRIC_INVOLUNTARY_SWITCHES] = { "involuntary-switches", "involuntarySwitches",
					  "involuntarySwitches", METRIC_FLOW, UNIT_COUNT, false,
					  "preempts", "--sched" },
	[METRIC_MINOR_FAULTS] = { "minor-faults", "minorFaults", "minorFaults", METRIC_FLOW,
				  UNIT_COUNT, false, "minor", "--faults" },
	[METRIC_MAJOR_FAULTS] = { "major-faults", "majorFaults", "majorFaults", METRIC_FLOW,
				  UNIT_COUNT, false, "major", "--faults" },
	[METRIC_ALLOCATIONS] = { "allocations", "allocations", "allocations", METRIC_FLOW,
				 UNIT_COUNT, false, "allocs", "--alloc" },
	[METRIC_ALLOCATED] = { "allocated", "allocatedBytes", "allocatedBytes", METRIC_FLOW,
			       UNIT_BYTES, false, "allocated", "--alloc" },
	[METRIC_IN_USE] = { "in-use", "inUseBytes", "inUseBytes", METRIC_LEVEL, UNIT_BYTES, false,
			    "in use", "--alloc" },
	[METRIC_CYCLES] = { "cycles", "cycles", "cycles", METRIC_FLOW, UNIT_COUNT, false, "cycles",
			    "--counters" },
	[METRIC_INSTRUCTIONS] = { "instructions", "instructions", "instructions", METRIC_FLOW,
				  UNIT_COUNT, false, "instructions", "--counters" },
	[METRIC_CACHE_MISSES] = { "cache-misses", "cacheMisses", "cacheMisses", METRIC_FLOW,
				  UNIT_COUNT, false, "cache misses", "--counters" },
	[METRIC_BRANCH_MISSES] = { "branch-misses", "branchMisses", "branchMisses", METRIC_FLOW,
				   UNIT_COUNT, false, "branch misses", "--counters" },
	[METRIC_CPU_CLOCK] = { "cpu-clock", "cpuClockNanos", "cpuClockNanos", METRIC_FLOW,
			       UNIT_NANOS, false, "cpu clock", "--counters" },
	[METRIC_SAMPLES] = { "samples", "samples", "samples", METRIC_FLOW, UNIT_COUNT, false,
			     "samples", "--stacks HZ" },
	[METRIC_IN_USE_BLOCKS] = { "in-use-blocks", "inUseBlocks", "inUseBlocks", METRIC_LEVEL,
				   UNIT_COUNT, false, NULL, "--alloc" },
};

const char *const unit_names[UNIT_KINDS] = { "count", "nanoseconds", "bytes" };

const struct percentile_info percentiles[PERCENTILE_KINDS] = {
	[PERCENTILE_50] = { "p50", "p50Nanos", 500 },
	[PERCENTILE_90] = { "p90", "p90Nanos", 900 },
	[PERCENTILE_99] = { "p99", "p99Nanos", 990 },
	[PERCENTILE_999] = { "p999", "p999Nanos", 999 },
};

struct quantity_text metric_text(enum metric metric, quantity value)
{
	if (metrics[metric].unit == UNIT_BYTES)
		return quantity_bytes(value);
	return metrics[metric].unit == UNIT_NANOS ? quantity_time(value) : quantity_count(value);
}
