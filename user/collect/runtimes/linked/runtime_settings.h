/* SPDX-License-Identifier: MIT */
/*
 * Writes the settings for --sched, --alloc and --slow into a runtime's control block. Several
 * loaders share that block, so a loader adds to the settings of the others, and takes none away.
 */
#ifndef SPANBPF_COLLECT_RUNTIMES_LINKED_RUNTIME_SETTINGS_H
#define SPANBPF_COLLECT_RUNTIMES_LINKED_RUNTIME_SETTINGS_H

#include "collect/runtimes/linked/linked_state.h"

int runtime_settings_install(struct linked_runtime *runtime, struct error *error);
/* Once the other loaders have gone, takes away the settings that only they wanted. */
void runtime_settings_tidy(struct linked_runtime *runtime);

#endif
