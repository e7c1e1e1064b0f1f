/* SPDX-License-Identifier: MIT */
/* One target's triggers, and the recent windows that their dumps will hold. */
#ifndef SPANBPF_AGENT_TARGETS_WATCHDOG_H
#define SPANBPF_AGENT_TARGETS_WATCHDOG_H

#include "agent/dumps/dumper.h"
#include "agent/targets/trigger.h"
#include "collect/target/process_set.h"
#include "profile/profile.h"

/* Start with `dumper` and `cgroups` set and the rest zero. */
struct watchdog {
	struct dumper *dumper;
	const struct cgroups *cgroups;
	struct settings *settings;
	const struct target_settings *target;
	const struct dump_settings *dumps; /* NULL if no dumps are wanted */
	struct rule *rules;
	size_t rule_count;
	struct recent_window {
		struct blob *packed;
		int64_t end_nanos;
	} * windows;
	size_t window_count, window_capacity, window_bytes;
	json_t *alarms; /* the reasons of dumps that wait for the window to be ended */
	int64_t last_check_nanos, quiet_until_nanos;
	bool is_over_ceiling;
};

/* A rule whose trigger has not changed keeps its recent readings. */
int watchdog_configure(struct watchdog *watchdog, struct settings *settings,
		       const struct target_settings *target, struct error *error);
void watchdog_release(struct watchdog *watchdog);

/* Returns when watchdog_check is next needed, on CLOCK_MONOTONIC. */
int64_t watchdog_due(const struct watchdog *watchdog);
/* These three may raise alarms, which watchdog_dump turns into dumps. */
void watchdog_check(struct watchdog *watchdog, struct process_set *processes);
void watchdog_take_window(struct watchdog *watchdog, const struct profile *window,
			  struct blob *packed);
/* `is_last` if the target has no other process. */
void watchdog_take_death(struct watchdog *watchdog, const struct member *member,
			 const struct process_record *record, bool is_last);

/* Makes a dump of each alarm. */
void watchdog_dump(struct watchdog *watchdog);

#endif
