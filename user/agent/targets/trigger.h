/* SPDX-License-Identifier: MIT */
/* A trigger: decides from the values that it is shown whether to fire. It reads no clock. */
#ifndef SPANBPF_AGENT_TARGETS_TRIGGER_H
#define SPANBPF_AGENT_TARGETS_TRIGGER_H

#include "agent/settings/settings.h"
#include "profile/metric.h"

#define RULE_RECENT_LOOKS 60
#define RULE_RECENT_WINDOWS 10

/* The first three are those of enum resource. */
enum watched {
	WATCHED_CPU,
	WATCHED_RSS,
	WATCHED_THREADS,
	WATCHED_P99,
	WATCHED_AGE,
	WATCHED_KINDS
};

struct threshold {
	bool is_given;
	bool is_percent; /* of the limit */
	double amount;
};

/* It points into its settings. */
struct rule {
	const json_t *settings;
	enum watched watched;
	struct threshold min, abs;
	double recent[RULE_RECENT_LOOKS];
	size_t looks;
	int64_t first_look_nanos, quiet_until_nanos;
};

/* CPUs, bytes, threads or nanoseconds. Spans have no limit. */
struct look {
	double value, limit;
};

/* On failure, `*key` is the setting at fault. */
int rule_parse(struct rule *rule, const json_t *settings, const char **key, struct error *error);
/* Warms up anew, as for a target that has restarted. */
void rule_forget(struct rule *rule);
/* If it fires, the reason, with the fields that docs/agent.md lists; else NULL. */
json_t *rule_look(struct rule *rule, struct look look, int64_t now_nanos);

#endif
