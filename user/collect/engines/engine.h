/* SPDX-License-Identifier: MIT */
/*
 * An engine yields spans. It attaches to tracees, adds their spans to the accumulator at
 * each snapshot, and detaches. A session has one engine, which its options choose.
 *
 * Each engine is a folder that exports one `struct engine_type`, and one row in
 * collect/session/engine_table.c. No other code knows which engine is running. An engine keeps its
 * state in structs that start with a `struct engine` and a `struct engine_tracee`.
 *
 * The kernel's events name a span by its span address, which means something only to the engine:
 * it may be the address of a node in an arena, or the index of a node in a BPF map.
 */
#ifndef SPANBPF_COLLECT_ENGINES_ENGINE_H
#define SPANBPF_COLLECT_ENGINES_ENGINE_H

#include "collect/arrival.h"
#include "collect/kernel/watch_programs.h"
#include "collect/tracee/snapshot.h"

#include <spanbpf/events.h>

struct engine {
	const struct engine_type *type;
};

/* An engine's state for one tracee. */
struct engine_tracee {
	struct engine *engine;
	struct tracee *tracee;
	bool addresses_are_nodes; /* the span addresses point into the arenas and stacks of a
				     runtime */
	/* What its children do is in the profile, with no tracee for any of them. */
	bool covers_children;
	pid_t heirs_owner; /* unless 0, its children count as those of this other tracee */
};

/* A function whose comment starts with "Optional" may be NULL. */
struct engine_type {
	bool (*is_chosen)(const struct session_options *options);
	/* Turns off the options that add nothing here, and refuses those that cannot work. */
	int (*fit_options)(struct session_options *options, struct error *error);
	/* Optional. Whether a child that lives long needs a tracee, to have probes of its own. */
	bool (*adopts_heirs)(const struct session_options *options);
	bool reads_code;			/* it can profile a program that has no runtime */
	const struct engine_programs *programs; /* NULL unless BPF keeps the spans */

	/* Loads what the engine needs, and calibrates. The context outlives the engine. */
	struct engine *(*start)(struct session_context *context, struct error *error);
	/* Called after every tracee has been detached. */
	void (*stop)(struct engine *engine);

	/*
	 * A new tracee gets `attach`, then `attach_runtime` if it has a runtime, and then a
	 * baseline. A tracee that loads a runtime later gets `attach_runtime` and another baseline.
	 */
	struct engine_tracee *(*attach)(struct engine *engine, struct tracee *tracee,
					enum arrival arrival, struct error *error);
	int (*attach_runtime)(struct engine_tracee *spans, enum arrival arrival,
			      struct error *error);
	/*
	 * Follows each tracee_refresh. Returns 1 if probes went in late and missed calls, 0, or -1.
	 */
	int (*check)(struct engine_tracee *spans, struct error *error);
	void (*detach)(struct engine_tracee *spans);

	/* Optional. Whether a process that is not a tracee has its spans counted already. */
	bool (*is_counting)(const struct engine *engine, struct tracee *tracee);
	/*
	 * Optional. Counts the spans of a child of some tracee, with no need to keep this one.
	 * Returns 1, or -1, or 0 if the child must be attached like any other program.
	 */
	int (*add_child)(struct engine *engine, struct tracee *tracee, struct error *error);
	/* Follows the checks. Returns 1 if a thread or a child has left its last counts, 0, or -1.
	 */
	int (*tend)(struct engine *engine, struct error *error);

	/*
	 * A snapshot has three steps. `prepare` reads what must be no newer than the snapshot's
	 * moment. `capture` copies the counters as fast as it can, and may be repeated. `apply`
	 * adds the deltas of the last capture to the accumulator.
	 */
	int (*prepare)(struct engine *engine, const struct snapshot *snapshot, struct error *error);
	int (*capture)(struct engine *engine, const struct snapshot *snapshot, struct error *error);
	int (*apply)(struct engine *engine, const struct snapshot *snapshot, struct error *error);
	/* Whether the next check should take a snapshot, although no window is due. */
	bool (*needs_snapshot)(const struct engine *engine);
	/*
	 * Optional. Before the last window, this is called until it returns true, a bounded number
	 * of times, with a snapshot after each call. It lets counts that are under way arrive.
	 */
	bool (*settle)(struct engine *engine);
	/* Follows the last snapshot of each window. */
	void (*end_window)(struct engine *engine, bool is_last);

	/* Returns the path for a span address as of the last snapshot, or 0 if there is none. */
	uint32_t (*path_at)(const struct engine_tracee *spans, uint64_t span_address);
	/* Optional. Returns the span address of a node that a slow call names, or 0. */
	uint64_t (*node_address)(const struct engine_tracee *spans, uint32_t slot_id,
				 uint64_t node);
	/* Whether the span address is newer than the last snapshot. */
	bool (*is_yet_to_see)(const struct engine_tracee *spans, uint64_t span_address);

	/*
	 * Optional. Returns 1 if the event came from the engine's own BPF programs, 0 if not, or
	 * -1.
	 */
	int (*take_event)(struct engine *engine, const struct event *event, struct error *error);
	/* Optional. Acts on the events that were taken for a tracee. */
	int (*after_events)(struct engine_tracee *spans, struct error *error);
	/*
	 * Optional. After the last window, fails if something that the user asked for was never
	 * found.
	 */
	int (*check_result)(const struct engine *engine, struct error *error);
};

static inline uint32_t engine_path_at(const struct engine_tracee *spans, uint64_t span_address)
{
	return spans->engine->type->path_at(spans, span_address);
}

static inline bool engine_is_yet_to_see(const struct engine_tracee *spans, uint64_t span_address)
{
	return spans->engine->type->is_yet_to_see(spans, span_address);
}

#endif
