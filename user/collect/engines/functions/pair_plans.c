/* SPDX-License-Identifier: MIT */
#include "collect/engines/functions/pair_plans.h"

#include "base/text.h"
#include "collect/engines/functions/recipes.h"

#include <stdio.h>

#define START_BIT 1U

struct planning {
	struct plan *plan;
	struct recipe_maker maker;
	struct usdt_sites sites;
	int planned;
	struct error *error;
};

/* One rule, and the bit that BPF knows its pair by. */
struct pair {
	size_t rule;
	uint8_t bit;
	struct probe_name probes[RULE_PROBES_MAX];
	size_t probe_count;
	uint32_t source;
};

/* Returns, as bits, which of the pair's probes the site is. */
static unsigned int match(const struct pair *pair, const struct usdt_site *site)
{
	unsigned int bits = 0;

	for (size_t index = 0; index < pair->probe_count; index++)
		bits |= (unsigned int)usdt_site_is(site, pair->probes[index].start,
						   (size_t)pair->probes[index].length)
			<< index;
	return bits;
}

static int plan_start(struct planning *planning, const struct pair *pair,
		      const struct usdt_site *site, struct function_probe *probe)
{
	static const uint8_t recursions[] = {
		[RECURSION_NEVER] = RECIPE_NEVER_RECURS, [RECURSION_ALWAYS] = RECIPE_RECURS
	};
	const struct probe_rule *rule = &planning->maker.names->choice->rules[pair->rule];
	uint32_t number = key_table_find(&planning->plan->probes.by_key, site->address);
	struct recipe recipe = { .rule = (uint32_t)pair->rule,
				 .source = pair->source,
				 .pair = pair->bit,
				 .flags = recursions[rule->recursion] |
					  (rule->is_outermost ? RECIPE_IS_OUTERMOST : 0) };

	if (number &&
	    planning->plan->probes.items[number - 1].probe.start_recipes[PROBE_STARTS_MAX - 1])
		return error_set(planning->error, "%.100s:%.100s starts over %d pairs; give fewer",
				 site->provider, site->name, PROBE_STARTS_MAX);
	probe->start_recipes[0] = recipe_make(&planning->maker, recipe, site, planning->error);
	return probe->start_recipes[0] ? 0 : -1;
}

static int plan_one(struct planning *planning, const struct pair *pair,
		    const struct usdt_site *site, unsigned int bits)
{
	const struct module *module = planning->maker.module;
	struct planned_probe planned = {
		.address = site->address,
		.probe = { .roles = ROLE_PAIR,
			   .ends = (uint64_t)(bits > START_BIT) << pair->bit,
			   .usual_ends = (uint64_t)(bits >> 1 & 1 && !(bits & START_BIT))
					 << pair->bit }
	};
	struct error warning;
	int result = site->semaphore && !code_file_offset(&module->file, site->semaphore,
							  &planned.semaphore_offset)
			     ? 0
			     : 1;

	if (result && (bits & START_BIT) && plan_start(planning, pair, site, &planned.probe))
		return -1;
	if (result)
		result = plan_site(planning->plan, planned, planning->error);
	planning->planned += result > 0;
	if (result)
		return result < 0 ? -1 : 0;
	error_format(
		&warning,
		"a site of %.100s:%.100s in %.300s is left out: its note does not lead to a nop and a semaphore",
		site->provider, site->name, module->path);
	warnings_add(planning->maker.modules->warnings, &warning);
	return 0;
}

static int plan_enabled(const struct planning *planning, const char *name)
{
	for (size_t index = 0; index < planning->sites.count; index++) {
		const struct usdt_site *site = &planning->sites.items[index];
		uint64_t offset;

		if (site->semaphore && usdt_site_is(site, name, strlen(name)) &&
		    code_file_offset(&planning->maker.module->file, site->semaphore, &offset))
			return plan_semaphore(planning->plan, offset, planning->error) < 0 ? -1 : 0;
	}
	return 0;
}

static int plan_pair(struct planning *planning, const struct function_planner *planner,
		     struct pair *pair)
{
	const struct probe_rule *rule = &planner->names->choice->rules[pair->rule];
	const struct usdt_site *first = planning->sites.items, *end = first + planning->sites.count;
	unsigned int found = 0;
	char source[512];

	pair->probe_count = probe_rule_split(rule, pair->probes);
	snprintf(source, sizeof(source), "%.*s", pair->probes[0].length, pair->probes[0].start);
	pair->source = span_names_number(planner->names, source, planning->error);
	if (!pair->source)
		return -1;
	for (const struct usdt_site *site = first; site < end; site++)
		found |= match(pair, site);
	/* A preset's start must not open calls that nothing in this version would end. */
	if (rule->is_optional && !((found & START_BIT) && (found & START_BIT << 1)))
		return 0;
	planner->found_probes[pair->rule] |= found;
	planner->matched[pair->rule] = rule->is_optional || planner->found_probes[pair->rule] ==
								    (1U << pair->probe_count) - 1;
	if (span_names_is_dropped(planner->names, pair->source))
		return 0;
	for (const struct usdt_site *site = first; site < end; site++)
		if (match(pair, site) && plan_one(planning, pair, site, match(pair, site)))
			return -1;
	return rule->enabled ? plan_enabled(planning, rule->enabled) : 0;
}

int pair_plan_chosen(struct plan *plan, const struct function_planner *planner,
		     struct modules *modules, struct module *module, struct error *error)
{
	const struct probe_choice *choice = planner->names->choice;
	struct planning planning = {
		.plan = plan,
		.maker = { .names = planner->names, .modules = modules, .module = module },
		.error = error
	};
	int result = probe_choice_has_pairs(choice)
			     ? usdt_sites_read(&planning.sites, modules, module, error)
			     : 0;
	uint8_t bit = 0;

	for (size_t rule = 0; result == 0 && planning.sites.count && rule < choice->rule_count;
	     rule++)
		if (choice->rules[rule].is_pair)
			result = plan_pair(&planning, planner,
					   &(struct pair){ .rule = rule, .bit = bit++ });
	usdt_sites_release(&planning.sites);
	recipe_maker_release(&planning.maker);
	return result ? -1 : planning.planned;
}

static int suggest(struct probe_name missing, struct modules *modules, struct error *error)
{
	char wanted[256], best[256] = "";
	size_t least = SIZE_MAX;
	int result = 0;

	snprintf(wanted, sizeof(wanted), "%.*s", missing.length, missing.start);
	for (struct module *module = modules->first; result == 0 && module; module = module->next) {
		struct usdt_sites sites = { 0 };

		result = usdt_sites_read(&sites, modules, module, error);
		for (size_t index = 0; index < sites.count; index++) {
			char name[sizeof(best)];

			snprintf(name, sizeof(name), "%.120s:%.120s", sites.items[index].provider,
				 sites.items[index].name);
			if (text_distance(wanted, name) >= least)
				continue;
			least = text_distance(wanted, name);
			memcpy(best, name, sizeof(best));
		}
		usdt_sites_release(&sites);
	}
	if (result)
		return -1;
	if (least > strlen(wanted) / 2)
		return error_set(
			error,
			"the program has no probe '%s'; `spanbpf list` shows those that it has",
			wanted);
	return error_set(
		error,
		"the program has no probe '%s'; did you mean '%s'? `spanbpf list` shows them all",
		wanted, best);
}

int pair_plan_explain(const struct function_planner *planner, struct modules *modules,
		      struct error *error)
{
	const struct probe_choice *choice = planner->names->choice;
	struct probe_name probes[RULE_PROBES_MAX];

	for (size_t rule = 0; rule < choice->rule_count; rule++) {
		if (!choice->rules[rule].is_pair || choice->rules[rule].is_optional ||
		    planner->matched[rule])
			continue;
		probe_rule_split(&choice->rules[rule], probes);
		return suggest(probes[__builtin_ctz(~planner->found_probes[rule])], modules, error);
	}
	return 0;
}
