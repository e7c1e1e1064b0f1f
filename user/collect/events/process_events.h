/* SPDX-License-Identifier: MIT */
/*
 * Process events are forks, execs and exits, and how a followed process ended. A followed process
 * has a record with a set id, which its children inherit. They come from BPF, or from scans of
 * /proc.
 */
#ifndef SPANBPF_COLLECT_EVENTS_PROCESS_EVENTS_H
#define SPANBPF_COLLECT_EVENTS_PROCESS_EVENTS_H

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include <spanbpf/process_events.h>

typedef void process_event_visitor(const struct process_event *event, void *context);

struct process_records {
	const pid_t *pids;
	const struct process_record *records;
	size_t count;
};

/* Each kind of source keeps its state in a struct that starts with this one. */
struct process_events {
	const struct process_events_type *type;
	int descriptor; /* readable when it is time to visit */
	process_event_visitor *visitor;
	void *context;
};

struct process_events_type {
	bool records_endings; /* a record gets its process's exit status */
	void (*free)(struct process_events *events);
	void (*visit)(struct process_events *events);
	/* Returns how many of a set's forks and execs have been lost since the last call. */
	uint64_t (*take_lost)(struct process_events *events, uint32_t set_id);
	/* The process may have inherited its record at its fork. Returns zeros if it has none. */
	struct process_record (*get)(const struct process_events *events, pid_t pid);
	/* NULL removes the record. Unless `may_add`, a process that has none gets none. */
	void (*set)(struct process_events *events, pid_t pid, const struct process_record *record,
		    bool may_add);
	/* The list lasts until the next one. */
	int (*list)(struct process_events *events, struct process_records *list,
		    struct error *error);
};

/* Accepts NULL. */
void process_events_free(struct process_events *events);

static inline struct process_record process_events_record_of(const struct process_events *events,
							     pid_t pid)
{
	return events->type->get(events, pid);
}

void process_events_follow(struct process_events *events, pid_t pid, uint32_t set_id);
/* Changes the record of a process that is followed. */
void process_events_cover(struct process_events *events, pid_t pid, uint32_t cover, bool is_kept);
/* Stops following the process, and returns what has been recorded about it. */
struct process_record process_events_unfollow(struct process_events *events, pid_t pid);

#endif
