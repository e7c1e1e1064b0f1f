/* SPDX-License-Identifier: MIT */
/*
 * The runtimes that an engine has turned on. Any program may have marked code, whichever engine
 * profiles it, so this folder is shared by the engines. This header is all that they use of it.
 */
#ifndef SPANBPF_COLLECT_RUNTIMES_RUNTIME_SET_H
#define SPANBPF_COLLECT_RUNTIMES_RUNTIME_SET_H

#include "collect/runtimes/runtime_plan.h"
#include "collect/tracee/snapshot.h"

struct attached_runtime;

/* The engine sets the first two fields, and zeroes the third. */
struct runtime_set {
	struct session_context *context;
	struct runtime_plan plan;
	struct attached_runtime *first;
};

/*
 * Turns on the runtime of a tracee that has one. It reports no calls to BPF until its baseline has
 * been applied and runtime_set_resume has been called. Returns NULL on failure.
 */
struct attached_runtime *runtime_set_attach(struct runtime_set *set, struct tracee *tracee,
					    struct error *error);
void runtime_set_resume(struct runtime_set *set);
/* Accepts NULL for the runtime, as do the three functions that follow. */
void runtime_set_detach(struct runtime_set *set, struct attached_runtime *runtime);

/* Keeps a runtime on. Returns 1 if it had been off for a while and so missed calls, 0, or -1. */
int runtime_check(struct attached_runtime *runtime, struct error *error);
/* Returns the path for the address of a node or of an idle thread's frame, or 0. */
uint32_t runtime_path_at(const struct attached_runtime *runtime, uint64_t span_address);
/* Whether the address is that of a node which was made after the last capture. */
bool runtime_is_yet_to_see(const struct attached_runtime *runtime, uint64_t span_address);

int runtime_set_capture(struct runtime_set *set, const struct snapshot *snapshot,
			struct error *error);
int runtime_set_apply(struct runtime_set *set, const struct snapshot *snapshot,
		      struct error *error);
/* Whether an arena has new nodes, and something needs their paths before the window ends. */
bool runtime_set_needs_snapshot(const struct runtime_set *set);
void runtime_set_end_window(struct runtime_set *set);
/* Stops every runtime's counts. Returns false if there is no runtime, or if one is shared. */
bool runtime_set_pause(struct runtime_set *set);

#endif
