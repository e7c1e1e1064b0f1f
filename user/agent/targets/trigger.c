/* SPDX-License-Identifier: MIT */
#include "agent/targets/trigger.h"

#include "base/quantity.h"

#include <stdio.h>
#include <string.h>

static const char *const units[WATCHED_KINDS] = {
	[WATCHED_CPU] = "cpus",	       [WATCHED_RSS] = "bytes",	      [WATCHED_THREADS] = "count",
	[WATCHED_P99] = "nanoseconds", [WATCHED_AGE] = "nanoseconds",
};

void rule_forget(struct rule *rule)
{
	rule->readings = 0;
}

static double amount_of(const struct threshold *threshold, struct reading reading)
{
	return threshold->is_percent ? threshold->amount / 100 * reading.limit : threshold->amount;
}

static struct quantity_text show(const struct rule *rule, double amount)
{
	if (rule->trigger->watched == WATCHED_CPU)
		return quantity_fixed(amount, 2, " CPUs");
	if (rule->trigger->watched == WATCHED_RSS)
		return quantity_bytes(amount);
	return rule->trigger->watched >= WATCHED_P99 ? quantity_time(amount)
						     : quantity_count(quantity_round(amount));
}

static json_t *explain(const struct rule *rule, struct reading reading, double mean, bool by_abs)
{
	const char *span = rule->trigger->span;
	char share[96] = "", exceeded[96];
	json_t *reason;

	if (!span)
		snprintf(share, sizeof(share), " (%.1f%% of %s)",
			 100 * reading.value / reading.limit, show(rule, reading.limit).text);
	if (by_abs)
		snprintf(exceeded, sizeof(exceeded), "above %s", rule->trigger->abs.text);
	else
		snprintf(exceeded, sizeof(exceeded), "more than %g%% over its recent mean of %s",
			 rule->trigger->diff_percent, show(rule, mean).text);
	reason = json_pack(
		"{sssssssfsfssso}", "rule", rule->trigger->name, "watch", rule->trigger->watch,
		"by", by_abs ? "abs" : "diff", "value", reading.value, "mean", mean, "unit",
		units[rule->trigger->watched], "text",
		json_sprintf("%s%s%s is %s%s, %s", rule->trigger->watch, span ? " of " : "",
			     span ? span : "", show(rule, reading.value).text, share, exceeded));
	if (!span)
		json_object_set_new(reason, "limit", json_real(reading.limit));
	return reason;
}

json_t *rule_check(struct rule *rule, struct reading reading, int64_t now_nanos)
{
	size_t room =
		rule->trigger->watched >= WATCHED_P99 ? RULE_RECENT_WINDOWS : RULE_RECENT_READINGS;
	size_t known = rule->readings < room ? rule->readings : room;
	bool by_abs = rule->trigger->abs.text &&
		      reading.value > amount_of(&rule->trigger->abs, reading),
	     by_diff;
	double mean = 0;

	for (size_t index = 0; index < known; index++)
		mean += rule->recent[index] / (double)known;
	by_diff = known && rule->trigger->diff_percent != SETTING_UNSET &&
		  reading.value > mean * (1 + rule->trigger->diff_percent / 100);
	if (!rule->readings)
		rule->first_check_nanos = now_nanos;
	rule->recent[rule->readings++ % room] = reading.value;
	if (now_nanos - rule->first_check_nanos < rule->trigger->warm_up_nanos ||
	    now_nanos < rule->quiet_until_nanos ||
	    reading.value <= amount_of(&rule->trigger->min, reading) || (!by_abs && !by_diff))
		return NULL;
	rule->quiet_until_nanos = now_nanos + rule->trigger->cool_down_nanos;
	return explain(rule, reading, mean, by_abs);
}
