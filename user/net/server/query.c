/* SPDX-License-Identifier: MIT */
#include "net/server/query.h"

#include "agent/channel/channel.h"
#include "os/timebase.h"
#include "parse/moment.h"
#include "parse/values.h"

/* A number of so many digits is a Unix time, in seconds or, as Grafana gives it, milliseconds. */
#define SECONDS_DIGITS 10
#define MILLIS_DIGITS 13

static int parse_instant(const char *text, void *result, struct error *error)
{
	size_t digits = text[strspn(text, "0123456789")] ? 0 : strlen(text);
	struct moment moment;

	if ((digits == SECONDS_DIGITS || digits == MILLIS_DIGITS) && text[0] < '9')
		moment = (struct moment){ MOMENT_UNIX,
					  strtoll(text, NULL, 10) * (digits == MILLIS_DIGITS
									     ? NANOS_PER_MILLI
									     : NANOS_PER_SECOND) };
	else if (moment_parse(text, &moment, error))
		return error_set(
			error,
			"'%s' is not a time; write 5m for that long ago, 2026-12-25T07:00:30Z, or a Unix time",
			text);
	*(int64_t *)result = moment.kind == MOMENT_UNIX
				     ? moment.nanos
				     : clock_nanos(CLOCK_REALTIME) - moment.nanos;
	return 0;
}

static int parse_flag(const char *text, void *result, struct error *error)
{
	(void)error;
	*(bool *)result = strcmp(text, "0") != 0 && strcmp(text, "false") != 0;
	return 0;
}

#define FIELD(name) offsetof(struct query, name)

/* A key may have several rows. */
static const struct {
	const char *key;
	value_parser *parse;
	size_t offset;
} parameters[] = {
	{ "seconds", parse_period, FIELD(seconds_nanos) },
	{ "last", parse_period, FIELD(last_nanos) },
	{ "last", parse_text, FIELD(last_text) },
	{ "from", parse_instant, FIELD(from_unix_nanos) },
	{ "from", parse_text, FIELD(from_text) },
	{ "to", parse_instant, FIELD(to_unix_nanos) },
	{ "to", parse_text, FIELD(to_text) },
	{ "target", parse_text, FIELD(target) },
	{ "format", parse_text, FIELD(format) },
	{ "metric", parse_metric, FIELD(selection.metric) },
	{ "normalize-count", parse_text, FIELD(normalize) },
	{ "focus", parse_list, FIELD(selection.focus) },
	{ "ignore", parse_list, FIELD(selection.ignore) },
	{ "max-depth", parse_depth, FIELD(selection.max_depth) },
	{ "min-percent", parse_percent, FIELD(selection.min_percent) },
	{ "label", parse_label, FIELD(grouping.filters) },
	{ "group-by", parse_list, FIELD(grouping.keys) },
	{ "no-labels", parse_flag, FIELD(grouping.drop_labels) },
	{ "waits", parse_flag, FIELD(keep_waits) },
	{ "why", parse_flag, FIELD(why) },
};

void query_init(struct query *query)
{
	*query = (struct query){ .to_unix_nanos = INT64_MAX, .selection.metric = METRIC_NET };
}

int query_add(struct query *query, const char *key, const char *value, struct error *error)
{
	int result = 1;

	for (size_t index = 0; index < ARRAY_LENGTH(parameters); index++) {
		if (strcmp(key, parameters[index].key) != 0)
			continue;
		if (!value && parameters[index].parse == parse_flag)
			value = "1";
		if (value && value[0] &&
		    parameters[index].parse(value, (char *)query + parameters[index].offset, error))
			return error_prefix(error, "%s", key);
		result = 0;
	}
	if (result)
		error_format(error, "there is no parameter '%s'; see docs/agent.md", key);
	return result;
}

int query_check(const struct query *query, struct error *error)
{
	if (query->seconds_nanos > PULL_NANOS_MAX)
		return error_set(error, "seconds is over %lld; wait, then ask with last=",
				 PULL_NANOS_MAX / NANOS_PER_SECOND);
	if (query->seconds_nanos && (query->last_nanos || query->from_text || query->to_text))
		return error_set(error,
				 "seconds looks ahead, and last, from and to look back; choose");
	return query->from_unix_nanos < query->to_unix_nanos
		       ? 0
		       : error_set(error, "from is not before to; swap them");
}

void query_release(struct query *query)
{
	free(query->selection.focus.items);
	free(query->selection.ignore.items);
	free(query->grouping.filters.items);
	free(query->grouping.keys.items);
}
