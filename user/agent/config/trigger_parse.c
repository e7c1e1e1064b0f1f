/* SPDX-License-Identifier: MIT */
#include "agent/config/trigger_parse.h"

#include "parse/values.h"

#include <string.h>

static const struct {
	const char *name;
	value_parser *parse; /* reads an amount that is not a percentage; NULL if there is none */
} kinds[WATCHED_KINDS] = {
	[WATCHED_CPU] = { "cpu", NULL },
	[WATCHED_RSS] = { "rss", parse_size },
	[WATCHED_THREADS] = { "threads", parse_count },
	[WATCHED_P99] = { "p99", parse_time },
	[WATCHED_AGE] = { "age", parse_time },
};

static int parse_threshold(enum watched watched, struct threshold *threshold, struct error *error)
{
	const char *text = threshold->text;
	int64_t amount;

	if (!text)
		return 0;
	threshold->is_percent =
		!kinds[watched].parse || (watched < WATCHED_P99 && strchr(text, '%'));
	if (threshold->is_percent)
		return parse_percent(text, &threshold->amount, error);
	if (watched == WATCHED_RSS && !text[strspn(text, "0123456789.")] && strcmp(text, "0") != 0)
		return error_set(
			error, "'%s' has no unit; write %s%% of the limit, or a size such as %sMiB",
			text, text, text);
	if (kinds[watched].parse(text, &amount, error))
		return -1;
	threshold->amount = (double)amount;
	return 0;
}

int trigger_parse(struct trigger_settings *trigger, const char **key, struct error *error)
{
	enum watched watched = 0;

	*key = "watch";
	while (watched < WATCHED_KINDS && !settings_same_text(trigger->watch, kinds[watched].name))
		watched++;
	if (watched == WATCHED_KINDS)
		return error_set(
			error,
			"a trigger must watch something; choose cpu, rss, threads, p99 or age");
	trigger->watched = watched;
	*key = "span";
	if ((watched >= WATCHED_P99) != (trigger->span != NULL))
		return error_set(error,
				 "p99 and age are of a span, and the others are not; %s `span`",
				 trigger->span ? "take out" : "add");
	*key = "min";
	if (parse_threshold(watched, &trigger->min, error))
		return -1;
	*key = "abs";
	if (parse_threshold(watched, &trigger->abs, error))
		return -1;
	if (!trigger->abs.text && trigger->diff_percent == SETTING_UNSET)
		return error_set(error,
				 "the trigger could never fire; give it `abs`, `diff` or both");
	return 0;
}
