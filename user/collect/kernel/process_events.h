/* SPDX-License-Identifier: MIT */
/* News of processes from BPF: which to look at again, and how one ended. */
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

/* Readable when there is news for process_events_visit. */
int process_events_descriptor(const struct process_events *events);
void process_events_visit(struct process_events *events);
/* Children of followed processes whose news found no room, since the last call. */
uint64_t process_events_take_lost_forks(struct process_events *events);

void process_events_follow(struct process_events *events, pid_t pid, uint32_t mark);
/* That of the process, or of the nearest ancestor that was followed when it forked; or 0. */
uint32_t process_events_mark_of(const struct process_events *events, pid_t pid);
/* Stops following, and gives what is known of it. */
struct process_record process_events_unfollow(struct process_events *events, pid_t pid);

#endif
