/* SPDX-License-Identifier: MIT */
#include "parse/values.h"

#include "base/array.h"
#include "parse/moment.h"
#include "profile/statistic.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/types.h>

#define WINDOW_NANOS_MIN NANOS_PER_MILLI
#define HERTZ_MAX 10000

int parse_switch(const char *text, void *result, struct error *error)
{
	(void)text;
	(void)error;
	*(bool *)result = true;
	return 0;
}

int parse_why(const char *text, void *result, struct error *error)
{
	*(enum why *)result = text ? WHY_LIGHT : WHY_FULL;
	return !text || strcmp(text, "light") == 0
		       ? 0
		       : error_set(error,
				   "there is no kind '%s'; write --why alone, or --why=light",
				   text);
}

int parse_timing(const char *text, void *result, struct error *error)
{
	*(bool *)result = strcmp(text, "sampled") == 0;
	return *(bool *)result || strcmp(text, "exact") == 0
		       ? 0
		       : error_set(error, "there is no timing '%s'; choose exact or sampled", text);
}

int parse_text(const char *text, void *result, struct error *error)
{
	*(const char **)result = text;
	return text[0] ? 0 : error_set(error, "it is empty; give a value, or leave the option out");
}

int parse_list(const char *text, void *result, struct error *error)
{
	struct text_list *list = result;

	if (array_reserve(list->items, list->capacity, list->count + 1, error))
		return -1;
	return parse_text(text, &list->items[list->count++], error);
}

int parse_label(const char *text, void *result, struct error *error)
{
	if (!strchr(text, '='))
		return error_set(error, "'%s' has no value; write KEY=VALUE, or use --group-by KEY",
				 text);
	return parse_list(text, result, error);
}

/* A name may hold an equals sign, and a time cannot. */
int parse_slow(const char *text, void *result, struct error *error)
{
	struct slow_rule_list *list = result;
	const char *sign = strrchr(text, '=');
	struct slow_rule rule = { 0 };

	if (sign == text)
		return error_set(error, "'%s' has no path; write PATH=T, or T alone", text);
	if (quantity_parse_duration(sign ? sign + 1 : text, &rule.nanos, error) ||
	    array_reserve(list->items, list->capacity, list->count + 1, error))
		return -1;
	rule.path = sign ? strndup(text, (size_t)(sign - text)) : NULL;
	if (sign && !rule.path)
		return error_no_memory(error);
	list->items[list->count++] = rule;
	return 0;
}

void slow_rule_list_release(struct slow_rule_list *list)
{
	while (list->count)
		free(list->items[--list->count].path);
	free(list->items);
}

int parse_pid(const char *text, void *result, struct error *error)
{
	char *end;
	long number = strtol(text, &end, 10);

	if (end == text || *end || number <= 0 || number > INT_MAX)
		return error_set(
			error,
			"'%s' is not a PID; give one process's number, as `pgrep -n NAME` prints it",
			text);
	*(pid_t *)result = (pid_t)number;
	return 0;
}

int parse_time(const char *text, void *result, struct error *error)
{
	return quantity_parse_duration(text, result, error);
}

int parse_period(const char *text, void *result, struct error *error)
{
	if (quantity_parse_duration(text, result, error))
		return -1;
	return *(int64_t *)result >= WINDOW_NANOS_MIN
		       ? 0
		       : error_set(error, "'%s' is too short; give 1ms or more", text);
}

int parse_unit(const char *text, void *result, struct error *error)
{
	if (quantity_parse_duration(text, result, error))
		return -1;
	return *(int64_t *)result > 0
		       ? 0
		       : error_set(error, "'%s' is too short; give 1ns or more", text);
}

int parse_moment(const char *text, void *result, struct error *error)
{
	return moment_parse(text, result, error);
}

int parse_depth(const char *text, void *result, struct error *error)
{
	char *end;

	*(int64_t *)result = strtoll(text, &end, 10);
	return end != text && !*end && *(int64_t *)result > 0
		       ? 0
		       : error_set(error, "'%s' is not a depth; give 1 or more", text);
}

int parse_size(const char *text, void *result, struct error *error)
{
	static const char prefixes[] = "KMGT";
	quantity bytes;
	int length = quantity_scan(text, &bytes);
	const char *unit = text + length + (text[length] == ' ');
	const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;

	unit += prefix != NULL;
	if (prefix)
		bytes *= powl(strcasecmp(unit, "B") == 0 ? 1000 : 1024, prefix - prefixes + 1);
	unit += prefix && *unit == 'i';
	if (!length || (*unit && strcasecmp(unit, "B") != 0) || bytes > 0x1p60L)
		return error_set(error, "'%s' is not a size; write it like 512KiB, 64MiB or 2GB",
				 text);
	*(int64_t *)result = llrintl(bytes);
	return 0;
}

int parse_count(const char *text, void *result, struct error *error)
{
	char *end;
	long long count = strtoll(text, &end, 10);

	*(int64_t *)result = count;
	return end != text && !*end && count >= 0 && count <= INT_MAX
		       ? 0
		       : error_set(error,
				   "'%s' is not a count; give a whole number, in digits alone",
				   text);
}

int parse_percent(const char *text, void *result, struct error *error)
{
	quantity percent;
	int length = quantity_scan(text, &percent);

	*(double *)result = (double)percent;
	if (length && (!text[length] || strcmp(text + length, "%") == 0))
		return 0;
	return error_set(error, "'%s' is not a percentage; write it like 10%% or 0.5", text);
}

int parse_hertz(const char *text, void *result, struct error *error)
{
	quantity hertz;
	int length = quantity_scan(text, &hertz);

	*(double *)result = (double)hertz;
	if (length && (!text[length] || strcasecmp(text + length, "Hz") == 0) && hertz >= 1 &&
	    hertz <= HERTZ_MAX)
		return 0;
	return error_set(error, "'%s' is not a rate of samples; give 1 to %d a second, such as 99",
			 text, HERTZ_MAX);
}

int parse_metric(const char *text, void *result, struct error *error)
{
	char names[512] = "";

	for (int metric = 0; metric < METRIC_KINDS; metric++) {
		const char *name = metrics[metric].option_name;

		if (name &&
		    (strcmp(text, name) == 0 || strcmp(text, metrics[metric].json_name) == 0)) {
			*(enum metric *)result = metric;
			return 0;
		}
		if (name)
			snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s%s",
				 names[0] ? ", " : "", name);
	}
	return error_set(error, "there is no metric '%s'; choose from %s", text, names);
}

int parse_statistic(const char *text, void *result, struct error *error)
{
	for (int statistic = STATISTIC_CALLS; statistic < PERCENTILE_KINDS; statistic++) {
		if (strcmp(strcmp(text, "p99.9") == 0 ? "p999" : text,
			   statistic_kind_name(statistic)) == 0) {
			*(int *)result = statistic;
			return 0;
		}
	}
	return error_set(error,
			 "there is no statistic '%s'; choose mean, p50, p90, p99, p999 or calls",
			 text);
}

int parse_yes_or_no(const char *text, void *result, struct error *error)
{
	static const char *const words[] = { "false", "true", "no", "yes", "off", "on" };

	for (size_t index = 0; index < ARRAY_LENGTH(words); index++) {
		if (strcasecmp(text, words[index]) == 0) {
			*(bool *)result = index % 2;
			return 0;
		}
	}
	return error_set(error, "'%s' is neither true nor false; write one of those", text);
}
