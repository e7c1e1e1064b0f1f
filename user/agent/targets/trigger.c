/* SPDX-License-Identifier: MIT */
#include "agent/targets/trigger.h"

#include "parse/values.h"

#include <stdio.h>
#include <string.h>

static const struct {
	const char *name, *unit;
	value_parser *parse; /* of an amount that is not a percentage; NULL if there is none */
} kinds[WATCHED_KINDS] = {
	[WATCHED_CPU] = { "cpu", "cpus", NULL },
	[WATCHED_RSS] = { "rss", "bytes", parse_size },
	[WATCHED_THREADS] = { "threads", "count", parse_count },
	[WATCHED_P99] = { "p99", "nanoseconds", parse_time },
	[WATCHED_AGE] = { "age", "nanoseconds", parse_time },
};

static bool is_of_spans(const struct rule *rule)
{
	return rule->watched >= WATCHED_P99;
}

static int parse_threshold(const struct rule *rule, struct threshold *threshold, const char *key,
			   struct error *error)
{
	const char *text = setting_text(rule->settings, key);
	int64_t amount;

	if (!text)
		return 0;
	threshold->is_given = true;
	threshold->is_percent =
		!kinds[rule->watched].parse || (!is_of_spans(rule) && strchr(text, '%'));
	if (threshold->is_percent)
		return parse_percent(text, &threshold->amount, error);
	if (rule->watched == WATCHED_RSS && !text[strspn(text, "0123456789.")] &&
	    strcmp(text, "0") != 0)
		return error_set(
			error, "'%s' has no unit; write %s%% of the limit, or a size such as %sMiB",
			text, text, text);
	if (kinds[rule->watched].parse(text, &amount, error))
		return -1;
	threshold->amount = (double)amount;
	return 0;
}

int rule_parse(struct rule *rule, const json_t *settings, const char **key, struct error *error)
{
	const char *name = setting_text(settings, *key = "watch");

	*rule = (struct rule){ .settings = settings };
	while (name && rule->watched < WATCHED_KINDS &&
	       strcmp(name, kinds[rule->watched].name) != 0)
		rule->watched++;
	if (!name || rule->watched == WATCHED_KINDS)
		return error_set(
			error,
			"a trigger must watch something; choose cpu, rss, threads, p99 or age");
	if (is_of_spans(rule) != (setting(settings, *key = "span") != NULL))
		return error_set(error,
				 "p99 and age are of a span, and the others are not; %s `span`",
				 is_of_spans(rule) ? "add" : "take out");
	if (parse_threshold(rule, &rule->min, *key = "min", error) ||
	    parse_threshold(rule, &rule->abs, *key = "abs", error))
		return -1;
	return rule->abs.is_given || setting(settings, "diff")
		       ? 0
		       : error_set(error,
				   "the trigger could never fire; give it `abs`, `diff` or both");
}

void rule_forget(struct rule *rule)
{
	rule->looks = 0;
}

static double amount_of(const struct threshold *threshold, struct look look)
{
	return threshold->is_percent ? threshold->amount / 100 * look.limit : threshold->amount;
}

static struct quantity_text show(const struct rule *rule, double amount)
{
	if (rule->watched == WATCHED_CPU)
		return quantity_fixed(amount, 2, " CPUs");
	if (rule->watched == WATCHED_RSS)
		return quantity_bytes(amount);
	return is_of_spans(rule) ? quantity_time(amount) : quantity_count(quantity_round(amount));
}

static json_t *explain(const struct rule *rule, struct look look, double mean, bool by_abs)
{
	const char *span = setting_text(rule->settings, "span");
	char share[96] = "", bar[96];
	json_t *reason;

	if (!span)
		snprintf(share, sizeof(share), " (%.1f%% of %s)", 100 * look.value / look.limit,
			 show(rule, look.limit).text);
	if (by_abs)
		snprintf(bar, sizeof(bar), "above %s", setting_text(rule->settings, "abs"));
	else
		snprintf(bar, sizeof(bar), "more than %g%% over its recent mean of %s",
			 setting_real(rule->settings, "diff"), show(rule, mean).text);
	reason = json_pack("{sOsssssfsfssso}", "rule", setting(rule->settings, "name"), "watch",
			   kinds[rule->watched].name, "by", by_abs ? "abs" : "diff", "value",
			   look.value, "mean", mean, "unit", kinds[rule->watched].unit, "text",
			   json_sprintf("%s%s%s is %s%s, %s", kinds[rule->watched].name,
					span ? " of " : "", span ? span : "",
					show(rule, look.value).text, share, bar));
	if (!span)
		json_object_set_new(reason, "limit", json_real(look.limit));
	return reason;
}

json_t *rule_look(struct rule *rule, struct look look, int64_t now_nanos)
{
	size_t room = is_of_spans(rule) ? RULE_RECENT_WINDOWS : RULE_RECENT_LOOKS;
	size_t known = rule->looks < room ? rule->looks : room;
	bool by_abs = rule->abs.is_given && look.value > amount_of(&rule->abs, look), by_diff;
	double mean = 0;

	for (size_t index = 0; index < known; index++)
		mean += rule->recent[index] / (double)known;
	by_diff = known && setting(rule->settings, "diff") &&
		  look.value > mean * (1 + setting_real(rule->settings, "diff") / 100);
	if (!rule->looks)
		rule->first_look_nanos = now_nanos;
	rule->recent[rule->looks++ % room] = look.value;
	if (now_nanos - rule->first_look_nanos < setting_whole(rule->settings, "warm_up") ||
	    now_nanos < rule->quiet_until_nanos || look.value <= amount_of(&rule->min, look) ||
	    (!by_abs && !by_diff))
		return NULL;
	rule->quiet_until_nanos = now_nanos + setting_whole(rule->settings, "cool_down");
	return explain(rule, look, mean, by_abs);
}
