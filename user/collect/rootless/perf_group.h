/* SPDX-License-Identifier: MIT */
/*
 * The perf events of one process. A user may open events only on threads, so there is one of each
 * kind for every thread and CPU. Threads that start later inherit them.
 */
#ifndef SPANBPF_COLLECT_ROOTLESS_PERF_GROUP_H
#define SPANBPF_COLLECT_ROOTLESS_PERF_GROUP_H

#include "base/sorted_table.h"
#include "collect/events/perf_counters.h"
#include "collect/rootless/perf_rings.h"

/* Which events to open. */
struct perf_plan {
	const struct perf_rings *rings;
	bool with_switches;
	size_t count;
	const struct perf_counter *counters[PERF_COUNTERS];
	struct perf_event_attr attributes[PERF_COUNTERS];
};

/* Adds a counter if this user may have it, with the kernel's share if that is allowed too. */
bool perf_plan_add(struct perf_plan *plan, const struct perf_counter *counter,
		   uint64_t sample_nanos);

struct perf_source {
	uint64_t id; /* as the records give it, even those of an inherited event */
	int descriptor;
	pid_t tid;			    /* that it was opened on */
	const struct perf_counter *counter; /* NULL for switches, forks, execs and exits */
};

struct perf_group {
	size_t holders;
	SORTED_TABLE(struct perf_source) sources;
};

/* Returns a group with one holder, or NULL. */
struct perf_group *perf_group_open(const struct perf_plan *plan, pid_t pid, bool passes_to_children,
				   struct error *error);
/* Closes the events when the last holder drops it. Accepts NULL. */
void perf_group_drop(struct perf_group *group);

#endif
