/* SPDX-License-Identifier: MIT */
/* When a target is profiled: between two times of day, and for a part of each period. */
#ifndef SPANBPF_AGENT_TARGETS_SCHEDULE_H
#define SPANBPF_AGENT_TARGETS_SCHEDULE_H

#include "agent/settings/settings.h"

#include <time.h>

/*
 * A NULL schedule is always on. `running_nanos` is the time since the agent started, so that the
 * duty cycles of a fleet's agents do not all begin together.
 */
bool schedule_is_on(const struct schedule_settings *schedule, time_t now, int64_t running_nanos);
/* Returns the `running_nanos` at which the duty cycle next turns on or off, or INT64_MAX. */
int64_t schedule_next_edge(const struct schedule_settings *schedule, int64_t running_nanos);

#endif
