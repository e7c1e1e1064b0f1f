/* SPDX-License-Identifier: MIT */
/* When a target is profiled: between two times of day, and for a part of each period. */
#ifndef SPANBPF_AGENT_TARGETS_SCHEDULE_H
#define SPANBPF_AGENT_TARGETS_SCHEDULE_H

#include "agent/settings/settings.h"
#include "base/error.h"

#include <time.h>

struct schedule {
	int start_second, end_second;  /* of the local day; equal for all of it */
	int64_t on_nanos, every_nanos; /* 0 for no duty cycle */
};

/* "22:30" or "22:30:15" */
int schedule_parse_clock(const char *text, int *seconds, struct error *error);
/* "10s/5m" */
int schedule_parse_duty(const char *text, int64_t *on_nanos, int64_t *every_nanos,
			struct error *error);
struct schedule schedule_of(const json_t *settings);

/* Duty cycles count from the agent's start, so that a fleet's do not fall together. */
bool schedule_is_on(const struct schedule *schedule, time_t now, int64_t running_nanos);
/* The `running_nanos` of the duty cycle's next edge, or INT64_MAX. */
int64_t schedule_next_edge(const struct schedule *schedule, int64_t running_nanos);

#endif
