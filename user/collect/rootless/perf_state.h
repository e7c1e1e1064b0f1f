/* SPDX-License-Identifier: MIT */
/* The state of the watcher that needs no root. Only this folder looks inside it. */
#ifndef SPANBPF_COLLECT_ROOTLESS_PERF_STATE_H
#define SPANBPF_COLLECT_ROOTLESS_PERF_STATE_H

#include "collect/rootless/absences.h"
#include "collect/rootless/perf_group.h"
#include "collect/rootless/span_history.h"

struct perf_process {
	uint64_t pid;
	struct watched_process watched;
	/* Its own, or the one that an heir has inherited. NULL if there are no perf events. */
	struct perf_group *group;
};

struct perf_state {
	struct watcher *watcher;
	SORTED_TABLE(struct perf_process) processes;
	struct span_history history;
	struct absences absences;
	struct charge_table charges;
};

#endif
