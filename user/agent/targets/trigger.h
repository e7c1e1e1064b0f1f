/* SPDX-License-Identifier: MIT */
/* A trigger: decides from the values that it is shown whether to fire. It reads no clock. */
#ifndef SPANBPF_AGENT_TARGETS_TRIGGER_H
#define SPANBPF_AGENT_TARGETS_TRIGGER_H

#include "agent/settings/settings.h"
#include "profile/metric.h"

#include <jansson.h>

#define RULE_RECENT_READINGS 60
#define RULE_RECENT_WINDOWS 10

/* It points into its settings. */
struct rule {
	const struct trigger_settings *trigger;
	double recent[RULE_RECENT_READINGS];
	size_t readings;
	int64_t first_check_nanos, quiet_until_nanos;
};

/* CPUs, bytes, threads or nanoseconds. Spans have no limit. */
struct reading {
	double value, limit;
};

/* Warms up anew, as for a target that has restarted. */
void rule_forget(struct rule *rule);
/* If it fires, the reason, with the fields that docs/agent.md lists; else NULL. */
json_t *rule_check(struct rule *rule, struct reading reading, int64_t now_nanos);

#endif
