/* SPDX-License-Identifier: MIT */
#include "agent/targets/schedule.h"

#include "parse/values.h"

#include <stdio.h>
#include <string.h>

#define SECONDS_PER_DAY 86400

static int second_of_day(const struct tm *parts)
{
	return (parts->tm_hour * 60 + parts->tm_min) * 60 + parts->tm_sec;
}

int schedule_parse_clock(const char *text, int *seconds, struct error *error)
{
	struct tm parts = { 0 };
	const char *rest = strcmp(text, "24:00") == 0 ? "" : strptime(text, "%H:%M", &parts);

	if (rest && *rest)
		rest = strptime(rest, ":%S", &parts);
	*seconds = second_of_day(&parts) % SECONDS_PER_DAY;
	return rest && !*rest
		       ? 0
		       : error_set(error,
				   "'%s' is not a time of day; write it like 09:00 or 22:30:15",
				   text);
}

int schedule_parse_duty(const char *text, int64_t *on_nanos, int64_t *every_nanos,
			struct error *error)
{
	const char *slash = strchr(text, '/');
	char first[64];

	if (!slash)
		return error_set(
			error,
			"'%s' is not a duty cycle; write 10s/5m for 10 seconds in every 5 minutes",
			text);
	snprintf(first, sizeof(first), "%.*s", (int)(slash - text), text);
	if (parse_period(first, on_nanos, error) || parse_period(slash + 1, every_nanos, error))
		return -1;
	return *on_nanos <= *every_nanos
		       ? 0
		       : error_set(
				 error,
				 "'%s' is on for longer than its period; write the shorter time first",
				 text);
}

struct schedule schedule_of(const json_t *settings)
{
	return (struct schedule){ (int)setting_whole(settings, "start"),
				  (int)setting_whole(settings, "end"),
				  setting_whole(setting(settings, "duty"), "on"),
				  setting_whole(setting(settings, "duty"), "every") };
}

bool schedule_is_on(const struct schedule *schedule, time_t now, int64_t running_nanos)
{
	int length =
		(schedule->end_second - schedule->start_second + SECONDS_PER_DAY) % SECONDS_PER_DAY;
	struct tm parts;

	if (schedule->every_nanos && running_nanos % schedule->every_nanos >= schedule->on_nanos)
		return false;
	return !length || !localtime_r(&now, &parts) ||
	       (second_of_day(&parts) - schedule->start_second + SECONDS_PER_DAY) %
			       SECONDS_PER_DAY <
		       length;
}

int64_t schedule_next_edge(const struct schedule *schedule, int64_t running_nanos)
{
	int64_t phase;

	if (!schedule->every_nanos)
		return INT64_MAX;
	phase = running_nanos % schedule->every_nanos;
	return running_nanos - phase +
	       (phase < schedule->on_nanos ? schedule->on_nanos : schedule->every_nanos);
}
