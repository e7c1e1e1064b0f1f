/* SPDX-License-Identifier: MIT */
#include "parse/probe_rules.h"

#include "parse/name_template.h"

#include <stdlib.h>
#include <string.h>

#define PAIR_FORM "write PROVIDER:START,PROVIDER:END, as `spanbpf list` shows them"
#define FUNCTION_ARGUMENTS 6

static int add_rule(struct probe_choice *choice, struct probe_rule rule, struct error *error)
{
	if (array_reserve(choice->rules, choice->rule_capacity, choice->rule_count + 1, error))
		return -1;
	choice->rules[choice->rule_count++] = rule;
	return 0;
}

int parse_func(const char *text, void *result, struct error *error)
{
	return add_rule(result, (struct probe_rule){ .text = text }, error);
}

size_t probe_rule_split(const struct probe_rule *rule, struct probe_name names[RULE_PROBES_MAX])
{
	size_t count = 0;

	for (const char *next = rule->text; next && count < RULE_PROBES_MAX; count++) {
		next += strspn(next, " ");
		names[count] = (struct probe_name){ next, (int)strcspn(next, ",") };
		while (names[count].length && next[names[count].length - 1] == ' ')
			names[count].length--;
		next = strchr(next, ',');
		if (next)
			next++;
	}
	return count;
}

static size_t count_pairs(const struct probe_choice *choice)
{
	size_t count = 0;

	for (size_t index = 0; index < choice->rule_count; index++)
		count += choice->rules[index].is_pair;
	return count;
}

bool probe_choice_has_pairs(const struct probe_choice *choice)
{
	return count_pairs(choice) != 0;
}

int parse_usdt(const char *text, void *result, struct error *error)
{
	struct probe_rule rule = { .text = text, .is_pair = true };
	struct probe_name names[RULE_PROBES_MAX];
	size_t count = probe_rule_split(&rule, names);

	if (count < 2)
		return error_set(error, "'%.200s' has no end; " PAIR_FORM, text);
	for (const char *next = text; *next; next++)
		if (*next & 0x80)
			return error_set(
				error,
				"'%.200s' has a character that no probe has, such as a no-break space; type it again",
				text);
	if (strchr(names[count - 1].start, ','))
		return error_set(error, "a pair has at most %d ends; give fewer",
				 RULE_PROBES_MAX - 1);
	for (const struct probe_name *name = names; name < names + count; name++) {
		const char *colon = memchr(name->start, ':', (size_t)name->length);

		if (!colon || colon == name->start || colon == name->start + name->length - 1)
			return error_set(error, "'%.*s' is no probe; " PAIR_FORM, name->length,
					 name->start);
	}
	if (count_pairs(result) == PAIRS_MAX)
		return error_set(error, "there is room for %d pairs; give fewer", PAIRS_MAX);
	return add_rule(result, rule, error);
}

int parse_as(const char *text, void *result, struct error *error)
{
	struct probe_choice *choice = result;
	struct probe_rule *rule =
		choice->rule_count ? &choice->rules[choice->rule_count - 1] : NULL;
	struct name_template template;

	if (!rule || rule->name || rule->is_optional)
		return error_set(error,
				 "it has nothing to name; put one after each --usdt or --func");
	if (name_template_parse(text, &template, error))
		return -1;
	for (size_t index = 0; !rule->is_pair && index < template.count; index++)
		if (template.fields[index].argument >= FUNCTION_ARGUMENTS)
			return error_set(
				error, "a function's arg%d may be on the stack; use arg0 to arg%d",
				template.fields[index].argument, FUNCTION_ARGUMENTS - 1);
	rule->name = text;
	return 0;
}

int parse_budget(const char *text, void *result, struct error *error)
{
	struct probe_choice *choice = result;

	if (parse_percent(text, &choice->budget_percent, error))
		return -1;
	return choice->budget_percent > 0
		       ? 0
		       : error_set(error, "no probe is free; give more than 0%%");
}

void probe_choice_release(struct probe_choice *choice)
{
	for (size_t index = 0; index < choice->owned.count; index++)
		free((char *)choice->owned.items[index]);
	free(choice->owned.items);
	free(choice->rules);
	free(choice->included.items);
	free(choice->excluded.items);
	free(choice->idle.items);
}
