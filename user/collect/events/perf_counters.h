/* SPDX-License-Identifier: MIT */
/* The perf events behind --faults, --counters, --stacks and --why. */
#ifndef SPANBPF_COLLECT_EVENTS_PERF_COUNTERS_H
#define SPANBPF_COLLECT_EVENTS_PERF_COUNTERS_H

#include "collect/events/watcher.h"
#include "profile/metric.h"

#define PERF_COUNTERS 9

struct perf_counter {
	enum watch watch;
	enum metric metric; /* METRIC_KINDS if it fills no column */
	enum charge charge;
	uint32_t type;
	uint64_t config;
	uint64_t period; /* a prime keeps a counter from falling in step with a loop; 0: the
			    watcher's */
};

extern const struct perf_counter perf_counters[PERF_COUNTERS];

unsigned int perf_counter_columns(const struct perf_counter *counter);
/* Warns of the counters of one option whose metrics are not among those that work. */
void perf_counters_warn(enum watch watch, unsigned int working_metrics, struct warnings *warnings);

#endif
