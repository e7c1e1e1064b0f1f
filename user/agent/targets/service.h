/* SPDX-License-Identifier: MIT */
/*
 * A service is the running state of one of the agent's targets. Its processes are profiled as one
 * tree while its schedule is on.
 */
#ifndef SPANBPF_AGENT_TARGETS_SERVICE_H
#define SPANBPF_AGENT_TARGETS_SERVICE_H

#include "agent/channel/status.h"
#include "agent/targets/attachment.h"
#include "agent/targets/lives.h"
#include "agent/targets/schedule.h"
#include "agent/targets/selector.h"
#include "agent/targets/watchdog.h"
#include "profile/merge.h"

/* What all of the services share. Times are on CLOCK_MONOTONIC. */
struct agent_shared {
	struct net_link net_link;
	struct dumper dumper;
	struct process_events *process_events;
	bool no_bpf; /* by the settings, or for lack of rights */
	struct cgroups *cgroups;
	int64_t start_nanos;
	size_t leaving;		  /* see attachment_new */
	uint32_t set_ids, covers; /* how many of each have been given out */
};

struct service {
	struct agent_shared *shared;
	struct settings *settings;
	const struct target_settings *target;
	const char *name;
	struct selector selector;
	struct process_set processes;
	struct watchdog watchdog;
	struct lives lives;
	struct attachment *attachment; /* NULL while the schedule is off */
	struct merger *slices;	       /* the sum of this window's slices, if a pull has cut it */
	bool had_programs;	       /* whether a process was attached in this window */
	bool needs_check, needs_renewal;
	int64_t next_start_nanos; /* when to try again after a failure */
	int64_t windows, failures;
	struct error last_failure;
};

/* If the target is a PID, that process must be running. Returns NULL on failure. */
struct service *service_new(struct agent_shared *shared, struct settings *settings,
			    const struct target_settings *target, struct error *error);
/* Ends the current window first. */
void service_free(struct service *service);
/* Returns true if the target describes the same processes, so that the service can be kept. */
bool service_is_for(const struct service *service, const struct target_settings *target);
void service_configure(struct service *service, struct settings *settings,
		       const struct target_settings *target);

/* Attaches or detaches, as its schedule says. */
int service_keep_schedule(struct service *service, struct error *error);
/* Returns when service_tend is next needed. */
int64_t service_due(const struct service *service);
/* Handles deaths and triggers, and attaches to new processes until the time `until_nanos`. */
void service_tend(struct service *service, int64_t until_nanos);

/* Lists the children that the session has been counting by itself, so that triggers see them. */
void service_list_children(struct service *service);
/* Counts a process of the target that ended before it could be looked at. */
void service_note_missed(struct service *service);
/* Counts a failure, and logs it unless it is the same as the last. */
void service_note_failure(struct service *service, struct error *error);
/* Handles the death by a signal of such a child that was not listed yet. */
void service_take_kill(struct service *service, const struct process_event *event);

/* Sends the running pulls a slice up to now, without ending the window. */
void service_cut(struct service *service);
void service_end_window(struct service *service);
struct target_status service_status(const struct service *service);

#endif
