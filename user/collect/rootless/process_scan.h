/* SPDX-License-Identifier: MIT */
/*
 * Process events from scans of /proc, for a loader with no BPF. A process that comes and goes
 * between two scans is not seen.
 */
#ifndef SPANBPF_COLLECT_ROOTLESS_PROCESS_SCAN_H
#define SPANBPF_COLLECT_ROOTLESS_PROCESS_SCAN_H

#include "collect/events/process_events.h"

struct process_events *process_scan_new(process_event_visitor *visitor, void *context,
					struct error *error);

#endif
