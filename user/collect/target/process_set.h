/* SPDX-License-Identifier: MIT */
/* A target's living processes, whether or not they are being profiled. */
#ifndef SPANBPF_COLLECT_TARGET_PROCESS_SET_H
#define SPANBPF_COLLECT_TARGET_PROCESS_SET_H

#include "collect/events/process_events.h"
#include "os/cgroup.h"
#include "os/process.h"

struct member {
	struct process_id id;
	bool is_attached, was_attached;
	bool is_covered;     /* the session counts the children that it forks */
	bool is_worker;	     /* the session has counted it since its parent forked it */
	bool had_no_spans;   /* at the last look */
	bool is_carried;     /* into the session that the agent is renewing */
	bool is_explained;   /* whether the reason that it cannot be attached has been logged */
	bool is_just_forked; /* if so, it may not have made its arena yet */
	/* Whether it began while the target was being profiled, so that calls have been missed. */
	bool is_late;
	int64_t next_try_nanos, try_gap_nanos;
	/* For the agent's triggers: */
	int64_t measured_nanos, cpu_nanos, limits_due_nanos;
	double usage[RESOURCE_KINDS];
	struct limit limits[RESOURCE_KINDS];
};

struct process_set {
	struct process_events *events;
	uint32_t set_id;
	int endings; /* readable when a member has ended */
	struct member *members;
	size_t count, capacity;
};

struct process_events *process_events_new(bool uses_bpf, process_event_visitor *visitor,
					  void *context, struct error *error);

/* Call process_set_release even on failure. */
int process_set_init(struct process_set *set, struct process_events *events, uint32_t set_id,
		     struct error *error);
void process_set_release(struct process_set *set);

/* These return NULL if there is no such member, or on failure. Adding or removing moves members. */
struct member *process_set_find(const struct process_set *set, pid_t pid);
struct member *process_set_add(struct process_set *set, pid_t pid, struct error *error);
struct member *process_set_next_ended(const struct process_set *set);
struct process_record process_set_remove(struct process_set *set, struct member *member);

/* Tells BPF whether the member's forks need reporting. `cover` stands for the session. */
void process_set_note_added(struct process_set *set, struct member *member, bool with_children,
			    uint32_t cover);
/* Removes a covered member, but goes on following it until it ends or calls exec. */
void process_set_let_go(struct process_set *set, struct member *member);

/* These plan the next try to attach. A program may start its runtime soon, or much later. */
void member_try_soon(struct member *member, bool is_late);
void member_try_later(struct member *member, int64_t now_nanos);

#endif
