/* SPDX-License-Identifier: MIT */
/* One of the agent's targets: its processes, profiled as one tree while its schedule is on. */
#ifndef SPANBPF_AGENT_TARGETS_SERVICE_H
#define SPANBPF_AGENT_TARGETS_SERVICE_H

#include "agent/channel/status.h"
#include "agent/targets/attachment.h"
#include "agent/targets/schedule.h"
#include "agent/targets/selector.h"
#include "agent/targets/watchdog.h"
#include "profile/merge.h"

/* What all of them use. Times are on CLOCK_MONOTONIC. */
struct agent_shared {
	struct net_link net_link;
	struct dumper dumper;
	struct process_events *process_events;
	struct cgroups *cgroups;
	int64_t start_nanos;
	size_t leaving; /* see attachment_new */
	uint32_t marks; /* given out so far */
};

struct service {
	struct agent_shared *shared;
	struct settings *settings;
	const struct target_settings *target;
	const char *name;
	struct selector selector;
	struct process_set processes;
	struct watchdog watchdog;
	struct attachment *attachment; /* NULL while it is off */
	struct merger *slices;	       /* of this window so far, if a pull has cut it */
	bool had_programs;	       /* in this window */
	bool needs_check, needs_renewal;
	int64_t next_start_nanos; /* after a failure */
	int64_t windows, failures;
	struct error last_failure;
};

/* A PID must be running. NULL on failure. */
struct service *service_new(struct agent_shared *shared, struct settings *settings,
			    const struct target_settings *target, struct error *error);
/* Ends its window first. */
void service_free(struct service *service);
/* Whether it can go on with those settings. */
bool service_is_for(const struct service *service, const struct target_settings *target);
void service_configure(struct service *service, struct settings *settings,
		       const struct target_settings *target);

/* Attaches or detaches, as its schedule says. */
int service_keep_schedule(struct service *service, struct error *error);
/* When it next needs tending. */
int64_t service_due(const struct service *service);
/* Looks after its processes and triggers. It attaches to no more once it is past `until_nanos`. */
void service_tend(struct service *service, int64_t until_nanos);

/* Sends the pulls what they lack, and lets the window go on. */
void service_cut(struct service *service);
void service_end_window(struct service *service);
struct target_status service_status(const struct service *service);

#endif
