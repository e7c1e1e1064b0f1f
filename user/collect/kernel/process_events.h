/* SPDX-License-Identifier: MIT */
/*
 * Process events from BPF: forks, execs and exits, and how a followed process ended. A followed
 * process has a set id, which its children inherit.
 */
#ifndef SPANBPF_COLLECT_KERNEL_PROCESS_EVENTS_H
#define SPANBPF_COLLECT_KERNEL_PROCESS_EVENTS_H

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include <spanbpf/process_events.h>

struct process_events;

typedef void process_event_visitor(const struct process_event *event, void *context);

struct process_events *process_events_new(process_event_visitor *visit, void *context,
					  struct error *error);
void process_events_free(struct process_events *events);

/* The descriptor is readable when process_events_visit has events. */
int process_events_descriptor(const struct process_events *events);
void process_events_visit(struct process_events *events);
/* Returns how many of a set's forks and execs a full ring has lost since the last call. */
uint64_t process_events_take_lost(struct process_events *events, uint32_t set_id);

void process_events_follow(struct process_events *events, pid_t pid, uint32_t set_id);
/* Changes the record of a process that is followed. */
void process_events_cover(struct process_events *events, pid_t pid, uint32_t cover, bool is_kept);
/* The process may have inherited its record at its fork. Returns zeros if it has none. */
struct process_record process_events_record_of(const struct process_events *events, pid_t pid);

/* It lasts until the next listing. */
struct process_records {
	const pid_t *pids;
	const struct process_record *records;
	size_t count;
};

int process_events_list(struct process_events *events, struct process_records *list,
			struct error *error);
/* Stops following the process, and returns what BPF has recorded about it. */
struct process_record process_events_unfollow(struct process_events *events, pid_t pid);

#endif
