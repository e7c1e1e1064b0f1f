/* SPDX-License-Identifier: MIT */
/*
 * The causes are the reasons why time passed in a span: waits and who held them up, system calls,
 * faults, counters, stack samples, and the story of each slow call. They come from the watcher's
 * BPF programs, and work with any engine. This header is all that the collector uses of the folder.
 */
#ifndef SPANBPF_COLLECT_CAUSES_CAUSES_H
#define SPANBPF_COLLECT_CAUSES_CAUSES_H

#include "collect/engines/engine.h"
#include "collect/events/watcher.h"

struct causes;

/* The BPF programs that the options need, apart from an engine's own. */
struct watcher_request causes_request(const struct session_options *options);

/* The context must have a watcher. */
struct causes *causes_new(struct session_context *context, struct error *error);
void causes_free(struct causes *causes);

/* Call this just before each baseline of a tracee, of which it may have two. */
int causes_watch(struct causes *causes, const struct engine_tracee *spans, struct error *error);
/* Does nothing if the tracee is not being watched. */
void causes_forget(struct causes *causes, const struct tracee *tracee);

/* Reads the watcher's maps. Call it just after the engine's capture. */
int causes_read(struct causes *causes, struct error *error);
/* Adds the deltas of that reading. The engine must have applied the same snapshot. */
int causes_apply(struct causes *causes, const struct snapshot *snapshot, struct error *error);

/* The engine must know every span address that the event names. */
int causes_take_event(struct causes *causes, const struct event *event, struct error *error);
/* Call this after each series of events. */
int causes_finish_events(struct causes *causes, struct error *error);

#endif
