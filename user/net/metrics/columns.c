/* SPDX-License-Identifier: MIT */
#include "net/metrics/columns.h"

#include "base/array.h"

#define BOUND(seconds)                                                   \
	{                                                                \
		(uint64_t)((seconds)*1e9L + 0.5L), "le=\"" #seconds "\"" \
	}

const struct series_bound series_bounds[SERIES_BOUNDS] = {
	BOUND(1e-07), BOUND(2.5e-07), BOUND(5e-07), BOUND(1e-06),  BOUND(2.5e-06), BOUND(5e-06),
	BOUND(1e-05), BOUND(2.5e-05), BOUND(5e-05), BOUND(0.0001), BOUND(0.00025), BOUND(0.0005),
	BOUND(0.001), BOUND(0.0025),  BOUND(0.005), BOUND(0.01),   BOUND(0.025),   BOUND(0.05),
	BOUND(0.1),   BOUND(0.25),    BOUND(0.5),   BOUND(1),	   BOUND(2.5),	   BOUND(5),
	BOUND(10),    BOUND(25),      BOUND(50),
};

const struct series_column series_columns[] = {
	{ METRIC_COUNT, "spanbpf_span_calls_total", "", "Calls that have ended." },
	{ METRIC_NET, "spanbpf_span_net_seconds_total", "",
	  "Time in the path and all below it, less the profiler's own cost." },
	{ METRIC_EXCLUSIVE, "spanbpf_span_exclusive_seconds_total", "",
	  "Net time, less that of the paths below." },
	{ METRIC_OPEN, "spanbpf_span_open_calls", "",
	  "Calls under way at the end of the last window." },
	{ METRIC_UNTIMED, "spanbpf_span_untimed_calls_total", "",
	  "Those of the calls that were counted but not timed. Times and buckets are then estimates." },
	{ METRIC_ERROR, "spanbpf_span_variance_total", "",
	  "Of the estimate of the path's time, in square seconds." },
	{ METRIC_ON_CPU, "spanbpf_span_sched_seconds_total", "state=\"on_cpu\"",
	  "Time in the path and all below it: on a CPU, blocked, or waiting for a CPU." },
	{ METRIC_BLOCKED, "spanbpf_span_sched_seconds_total", "state=\"blocked\"", NULL },
	{ METRIC_RUN_QUEUE, "spanbpf_span_sched_seconds_total", "state=\"run_queue\"", NULL },
	{ METRIC_MINOR_FAULTS, "spanbpf_span_faults_total", "fault=\"minor\"",
	  "Page faults in the path and all below it." },
	{ METRIC_MAJOR_FAULTS, "spanbpf_span_faults_total", "fault=\"major\"", NULL },
	{ METRIC_ALLOCATED, "spanbpf_span_allocated_bytes_total", "",
	  "Memory allocated in the path and all below it." },
	{ METRIC_IN_USE, "spanbpf_span_in_use_bytes", "",
	  "Memory so allocated since the attach, and not yet freed." },
};

const size_t series_column_count = ARRAY_LENGTH(series_columns);

size_t series_count_of(unsigned int columns)
{
	size_t count = columns & SERIES_HISTOGRAM ? SERIES_BOUNDS + 3 : 0;

	for (size_t index = 0; index < ARRAY_LENGTH(series_columns); index++)
		count += (columns & METRIC_BIT(series_columns[index].metric)) != 0;
	return count;
}
