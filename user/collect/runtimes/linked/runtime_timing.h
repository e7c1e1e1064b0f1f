/* SPDX-License-Identifier: MIT */
/*
 * Decides whether a runtime may use sampled timing, and which of its paths must be timed in full.
 */
#ifndef SPANBPF_COLLECT_RUNTIMES_LINKED_RUNTIME_TIMING_H
#define SPANBPF_COLLECT_RUNTIMES_LINKED_RUNTIME_TIMING_H

#include "collect/runtimes/linked/linked_state.h"

/*
 * Allows sampling if every attached loader allows it, and otherwise stops it. The permission
 * expires, so call this at every check.
 */
int runtime_timing_renew(struct linked_runtime *runtime, struct error *error);

#endif
