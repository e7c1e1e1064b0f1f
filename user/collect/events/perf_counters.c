/* SPDX-License-Identifier: MIT */
#include "collect/events/perf_counters.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>

const struct perf_counter perf_counters[PERF_COUNTERS] = {
	{ WATCH_FAULTS, METRIC_MINOR_FAULTS, CHARGE_MINOR_FAULTS, PERF_TYPE_SOFTWARE,
	  PERF_COUNT_SW_PAGE_FAULTS_MIN, 1 },
	{ WATCH_FAULTS, METRIC_MAJOR_FAULTS, CHARGE_MAJOR_FAULTS, PERF_TYPE_SOFTWARE,
	  PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1 },
	{ WATCH_COUNTERS, METRIC_CYCLES, CHARGE_CYCLES, PERF_TYPE_HARDWARE,
	  PERF_COUNT_HW_CPU_CYCLES, 3000017 },
	{ WATCH_COUNTERS, METRIC_INSTRUCTIONS, CHARGE_INSTRUCTIONS, PERF_TYPE_HARDWARE,
	  PERF_COUNT_HW_INSTRUCTIONS, 3000017 },
	{ WATCH_COUNTERS, METRIC_CACHE_MISSES, CHARGE_CACHE_MISSES, PERF_TYPE_HARDWARE,
	  PERF_COUNT_HW_CACHE_MISSES, 20011 },
	{ WATCH_COUNTERS, METRIC_BRANCH_MISSES, CHARGE_BRANCH_MISSES, PERF_TYPE_HARDWARE,
	  PERF_COUNT_HW_BRANCH_MISSES, 20011 },
	{ WATCH_COUNTERS, METRIC_CPU_CLOCK, CHARGE_CPU_CLOCK_NANOS, PERF_TYPE_SOFTWARE,
	  PERF_COUNT_SW_CPU_CLOCK, 1003001 },
	{ WATCH_STACKS, METRIC_SAMPLES, CHARGE_KINDS, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK,
	  0 },
	{ WATCH_CALL_SAMPLES, METRIC_KINDS, CHARGE_KINDS, PERF_TYPE_SOFTWARE,
	  PERF_COUNT_SW_CPU_CLOCK, 0 },
};

unsigned int perf_counter_columns(const struct perf_counter *counter)
{
	return counter->metric < METRIC_KINDS ? METRIC_BIT(counter->metric) : 0;
}

void perf_counters_warn(enum watch watch, unsigned int working_metrics, struct warnings *warnings)
{
	char missing[256] = "";
	struct error warning;

	for (const struct perf_counter *each = perf_counters; each < perf_counters + PERF_COUNTERS;
	     each++)
		if (each->watch == watch && (perf_counter_columns(each) & ~working_metrics))
			snprintf(missing + strlen(missing), sizeof(missing) - strlen(missing),
				 "%s%s", missing[0] ? ", " : "", metrics[each->metric].option_name);
	error_format(&warning,
		     "this machine has no free counter for %s, so those columns are left out%s",
		     missing, watch == WATCH_COUNTERS ? "; in a VM, turn on its virtual PMU" : "");
	if (missing[0])
		warnings_add(warnings, &warning);
}
