/* SPDX-License-Identifier: MIT */
#include "agent/targets/schedule.h"

#define SECONDS_PER_DAY 86400

/* A time of day that was not given is midnight. */
static int seconds_between(int from, int to)
{
	from = from == SETTING_UNSET ? 0 : from;
	to = to == SETTING_UNSET ? 0 : to;
	return (to - from + SECONDS_PER_DAY) % SECONDS_PER_DAY;
}

static bool is_within_hours(const struct schedule_settings *schedule, time_t now)
{
	int length = seconds_between(schedule->start_second, schedule->end_second);
	struct tm parts;

	if (!length || !localtime_r(&now, &parts))
		return true;
	return seconds_between(schedule->start_second,
			       (parts.tm_hour * 60 + parts.tm_min) * 60 + parts.tm_sec) < length;
}

bool schedule_is_on(const struct schedule_settings *schedule, time_t now, int64_t running_nanos)
{
	if (!schedule)
		return true;
	if (schedule->duty.every_nanos &&
	    running_nanos % schedule->duty.every_nanos >= schedule->duty.on_nanos)
		return false;
	return is_within_hours(schedule, now);
}

int64_t schedule_next_edge(const struct schedule_settings *schedule, int64_t running_nanos)
{
	const struct duty_cycle *duty = schedule ? &schedule->duty : NULL;
	int64_t phase;

	if (!duty || !duty->every_nanos)
		return INT64_MAX;
	phase = running_nanos % duty->every_nanos;
	return running_nanos - phase +
	       (phase < duty->on_nanos ? duty->on_nanos : duty->every_nanos);
}
