/* SPDX-License-Identifier: MIT */
/* Process events from BPF, which misses none unless its ring is full. */
#ifndef SPANBPF_COLLECT_KERNEL_BPF_PROCESS_EVENTS_H
#define SPANBPF_COLLECT_KERNEL_BPF_PROCESS_EVENTS_H

#include "collect/events/process_events.h"

struct process_events *bpf_process_events_new(process_event_visitor *visitor, void *context,
					      struct error *error);

#endif
