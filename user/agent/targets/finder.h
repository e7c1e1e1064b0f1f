/* SPDX-License-Identifier: MIT */
/* Gives each process to the first target that it belongs to. */
#ifndef SPANBPF_AGENT_TARGETS_FINDER_H
#define SPANBPF_AGENT_TARGETS_FINDER_H

#include "agent/targets/service.h"

struct service_list {
	struct service **items;
	size_t count;
};

/* Handles one fork, exec or exit that the kernel has reported. */
void finder_take_event(const struct service_list *services, struct agent_shared *shared,
		       const struct process_event *event);
/*
 * Looks at every process. `is_first` also finds children that forked before BPF followed their
 * parents.
 */
void finder_scan(const struct service_list *services, const struct process_events *process_events,
		 bool is_first);

#endif
