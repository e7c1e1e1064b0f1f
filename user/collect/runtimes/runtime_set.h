/* SPDX-License-Identifier: MIT */
/*
 * The runtimes that an engine has turned on. Any program may have marked code, whichever engine
 * profiles it, so this folder is shared by the engines. This header is all that they use of it.
 */
#ifndef SPANBPF_COLLECT_RUNTIMES_RUNTIME_SET_H
#define SPANBPF_COLLECT_RUNTIMES_RUNTIME_SET_H

#include "collect/rootless/perf_watcher.h"
#include "collect/runtimes/common/runtime_plan.h"
#include "collect/tracee/snapshot.h"

struct attached_runtime;
struct leased_family;

/* The engine sets the first two fields, and zeroes the rest. */
struct runtime_set {
	struct session_context *context;
	struct runtime_plan plan;
	struct attached_runtime *first;
	struct leased_family *families;
};

/* Call this after every runtime has been detached. */
void runtime_set_release(struct runtime_set *set);

/*
 * Attaches to the runtime of a tracee that has one. It counts nothing for this loader until its
 * baseline has been applied and runtime_set_resume has been called. Returns NULL on failure.
 */
struct attached_runtime *runtime_set_attach(struct runtime_set *set, struct tracee *tracee,
					    struct error *error);
int runtime_set_resume(struct runtime_set *set, const struct snapshot *baseline,
		       struct error *error);

/* Whether the process counts already, because it has inherited an invitation. */
bool runtime_set_has_invited(const struct runtime_set *set, struct tracee *tracee);
/*
 * Turns on a child in a family that the set follows, and keeps no tracee for it. Returns 1, or -1,
 * or 0 if the process must be attached in the usual way.
 */
int runtime_set_invite(struct runtime_set *set, struct tracee *tracee, struct error *error);

/* Accepts NULL for the runtime, as do the functions down to runtime_node_address. */
void runtime_set_detach(struct runtime_set *set, struct attached_runtime *runtime);
/* Keeps a runtime on. Returns 1 if it had been off for a while and so missed calls, 0, or -1. */
int runtime_check(struct attached_runtime *runtime, struct error *error);
/* Whether the children that the process forks count from their first span. */
bool runtime_covers_children(const struct attached_runtime *runtime);
/* Returns the path for the address of a node or of an idle thread's frame, or 0. */
uint32_t runtime_path_at(const struct attached_runtime *runtime, uint64_t span_address);
/* Whether the address is that of a node which was made after the last capture. */
bool runtime_is_yet_to_see(const struct attached_runtime *runtime, uint64_t span_address);
/* Returns the address of a node that the report of a slow call names, or 0. */
uint64_t runtime_node_address(const struct attached_runtime *runtime, uint32_t slot_id,
			      uint64_t node);

/* Keeps the families on. Returns 1 if an arena has its last counts waiting, 0, or -1. */
int runtime_set_tend(struct runtime_set *set, struct error *error);
/* Its context is the set. */
journal_source runtime_set_read_journals;
/* The three steps of a snapshot. Anything that BPF has counted is to be read before the first. */
int runtime_set_prepare(struct runtime_set *set, const struct snapshot *snapshot,
			struct error *error);
int runtime_set_capture(struct runtime_set *set, const struct snapshot *snapshot,
			struct error *error);
int runtime_set_apply(struct runtime_set *set, const struct snapshot *snapshot,
		      struct error *error);

/* Whether an arena has new nodes, and something needs their paths before the window ends. */
bool runtime_set_needs_snapshot(const struct runtime_set *set);
void runtime_set_end_window(struct runtime_set *set);
/* Stops every runtime's counts. Returns false if there is no runtime, or if one is shared. */
bool runtime_set_pause(struct runtime_set *set);
bool runtime_set_is_empty(const struct runtime_set *set);

#endif
