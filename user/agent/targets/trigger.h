/* SPDX-License-Identifier: MIT */
/* A rule is the running state of a trigger. It decides from its readings whether to fire. */
#ifndef SPANBPF_AGENT_TARGETS_TRIGGER_H
#define SPANBPF_AGENT_TARGETS_TRIGGER_H

#include "agent/settings/settings.h"
#include "profile/metric.h"

#include <jansson.h>

#define RULE_RECENT_READINGS 60
#define RULE_RECENT_WINDOWS 10

/* The caller keeps the settings alive, and supplies the time. */
struct rule {
	const struct trigger_settings *trigger;
	double recent[RULE_RECENT_READINGS];
	size_t readings;
	int64_t first_check_nanos, quiet_until_nanos;
};

/* A value in CPUs, bytes, threads or nanoseconds. A reading of a span has no limit. */
struct reading {
	double value, limit;
};

/* Starts the warm-up again, as for a target that has restarted. */
void rule_forget(struct rule *rule);
/* Returns the reason for a dump if the rule fires, and otherwise NULL. */
json_t *rule_check(struct rule *rule, struct reading reading, int64_t now_nanos);

#endif
