/* SPDX-License-Identifier: MIT */
/* Measures what a probe of --func costs on this machine, with its real BPF program. */
#ifndef SPANBPF_COLLECT_ENGINES_FUNCTIONS_FUNCTION_COSTS_H
#define SPANBPF_COLLECT_ENGINES_FUNCTIONS_FUNCTION_COSTS_H

#include "collect/kernel/bpf_watcher.h"

/*
 * Probes the loader's own code. `trap_nanos[0]` is for an instruction that the kernel emulates, and
 * `trap_nanos[1]` for one that it has to step.
 */
int function_costs_measure(const struct watcher *watcher, double trap_nanos[2],
			   struct error *error);

#endif
