/* SPDX-License-Identifier: MIT */
#include "net/server/query.h"

#include <strings.h>

#include "agent/channel/channel.h"
#include "os/timebase.h"
#include "parse/moment.h"
#include "parse/values.h"

/* A number of so many digits is a Unix time, in seconds or, as Grafana gives it, milliseconds. */
#define SECONDS_DIGITS 10
#define MILLIS_DIGITS 13

#define USUAL_LAST_NANOS (900 * NANOS_PER_SECOND)
/* A call that ends just before a window does may be counted in the next. */
#define CALL_MARGIN_NANOS (20 * NANOS_PER_MILLI)

/* The page shows UTC, so there a date with no zone is in UTC too. */
static int parse_instant(const char *text, bool is_utc, int64_t now, int64_t *result,
			 struct error *error)
{
	size_t digits = text[strspn(text, "0123456789")] ? 0 : strlen(text);
	const char *ago = text + (strncmp(text, "now-", 4) == 0 ? 4 : text[0] == '-');
	struct moment moment = { MOMENT_OFFSET, 0 };
	char zoned[64];

	snprintf(zoned, sizeof(zoned), "%.60sZ", text);
	if ((digits == SECONDS_DIGITS || digits == MILLIS_DIGITS) && text[0] < '9')
		moment = (struct moment){ MOMENT_UNIX,
					  strtoll(text, NULL, 10) * (digits == MILLIS_DIGITS
									     ? NANOS_PER_MILLI
									     : NANOS_PER_SECOND) };
	else if (strcasecmp(text, "now") != 0 && (!is_utc || moment_parse(zoned, &moment, error)) &&
		 moment_parse(ago, &moment, error))
		return error_set(
			error,
			"'%s' is not a time; write now, 1h30m for that long ago, 2026-12-25T07:00:30Z, or a Unix time",
			text);
	*result = moment.kind == MOMENT_UNIX ? moment.nanos : now - moment.nanos;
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
	{ "from", parse_text, FIELD(from_text) },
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
	{ "native", parse_flag, FIELD(offers_native) },
	{ "pyroscope", parse_flag, FIELD(is_for_pyroscope) },
	{ "call", parse_text, FIELD(call) },
	{ "path", parse_text, FIELD(path) },
};

/* The page's script reads these from its own address. */
static const char *const page_keys[] = { "view",  "zoom",      "search",  "select",
					 "patch", "base-from", "base-to", "per" };

void query_init(struct query *query, bool is_for_page)
{
	*query = (struct query){ .to_unix_nanos = INT64_MAX,
				 .selection.metric = METRIC_NET,
				 .offers_native = true,
				 .is_for_page = is_for_page };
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
	for (size_t index = 0; query->is_for_page && index < ARRAY_LENGTH(page_keys); index++)
		result = strcmp(key, page_keys[index]) == 0 ? 0 : result;
	if (result)
		error_format(error, "there is no parameter '%s'; see docs/agent.md", key);
	return result;
}

/* An exemplar names a call as TARGET:END:THREAD, with its end in Unix microseconds. */
static int aim_at_call(struct query *query, struct error *error)
{
	size_t length = strcspn(query->call, ":");
	int64_t micros = query->call[length] ? strtoll(query->call + length + 1, NULL, 10) : 0;

	if (length >= sizeof(query->call_target) || micros <= 0 || micros > INT64_MAX / 1001)
		return error_set(error, "call: '%s' names no call; give the label of an exemplar",
				 query->call);
	memcpy(query->call_target, query->call, length);
	query->target = query->call_target;
	if (query_says_when(query))
		return 0;
	query->from_unix_nanos = micros * 1000;
	query->to_unix_nanos = query->from_unix_nanos + CALL_MARGIN_NANOS;
	return 0;
}

static int work_out_range(struct query *query, struct error *error)
{
	int64_t now = clock_nanos(CLOCK_REALTIME);

	/* A form that is filled in anew may still hold the range from before. */
	if (query->is_for_page && query->last_nanos && query->from_text)
		query->from_text = query->to_text = NULL;
	if (query->to_text &&
	    parse_instant(query->to_text, query->is_for_page, now, &query->to_unix_nanos, error))
		return error_prefix(error, "to");
	query->from_unix_nanos = (query->to_text ? query->to_unix_nanos : now) -
				 (query->last_nanos ? query->last_nanos : USUAL_LAST_NANOS);
	if (query->from_text && parse_instant(query->from_text, query->is_for_page, now,
					      &query->from_unix_nanos, error))
		return error_prefix(error, "from");
	return query->call ? aim_at_call(query, error) : 0;
}

bool query_says_when(const struct query *query)
{
	return query->seconds_nanos || query->last_nanos || query->from_text || query->to_text;
}

int query_check(struct query *query, struct error *error)
{
	if (work_out_range(query, error))
		return -1;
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
