/* SPDX-License-Identifier: MIT */
/*
 * A runtime of version 1 or 2. It has no leases, so the loader turns it on with links to the USDT
 * probes of that one process. This header is all that the set of runtimes uses of this folder.
 */
#ifndef SPANBPF_COLLECT_RUNTIMES_LINKED_LINKED_RUNTIME_H
#define SPANBPF_COLLECT_RUNTIMES_LINKED_LINKED_RUNTIME_H

#include "collect/runtimes/linked/runtime_probes.h"
#include "collect/runtimes/linked/runtime_tree.h"

/* Returns NULL on failure. */
struct linked_runtime *linked_runtime_attach(struct session_context *context,
					     const struct runtime_plan *plan, struct tracee *tracee,
					     struct error *error);
void linked_runtime_detach(struct linked_runtime *runtime);

/* These do for one runtime what their namesakes in runtime_set.h describe. */
int linked_runtime_check(struct linked_runtime *runtime, struct error *error);
void linked_runtime_resume(struct linked_runtime *runtime);
uint32_t linked_runtime_path_at(const struct linked_runtime *runtime, uint64_t span_address);
bool linked_runtime_is_yet_to_see(const struct linked_runtime *runtime, uint64_t span_address);
bool linked_runtime_is_current(const struct linked_runtime *runtime);
void linked_runtime_end_window(struct linked_runtime *runtime);

#endif
