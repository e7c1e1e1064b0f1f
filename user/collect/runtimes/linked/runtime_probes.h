/* SPDX-License-Identifier: MIT */
/* Turns a runtime on and off, by putting uprobes on its USDT probes and taking them away. */
#ifndef SPANBPF_COLLECT_RUNTIMES_LINKED_RUNTIME_PROBES_H
#define SPANBPF_COLLECT_RUNTIMES_LINKED_RUNTIME_PROBES_H

#include "collect/runtimes/linked/linked_state.h"

/*
 * Installs the settings and attaches the probes. The runtime then keeps its calls back from BPF
 * until runtime_probes_resume, so that the baseline finds both counts at the same call.
 */
int runtime_probes_attach(struct linked_runtime *runtime, struct error *error);
void runtime_probes_resume(struct linked_runtime *runtime);
/* For --every-event: stops both counts. Returns false if another loader would be disturbed. */
bool runtime_probes_pause(struct linked_runtime *runtime);
/* Returns 1 if the probes had gone with a thread and have been put back, 0 if not, or -1. */
int runtime_probes_repair(struct linked_runtime *runtime, struct error *error);
void runtime_probes_detach(struct linked_runtime *runtime);

#endif
