/* SPDX-License-Identifier: MIT */
#include "collect/runtimes/common/slow_rules.h"

#include "profile/lookup.h"

#include <math.h>
#include <spanbpf/charges.h>
#include <spanbpf/key.h>

static int install(struct arena_slow_rule *rules, uint64_t *count, struct arena_slow_rule rule,
		   struct error *error)
{
	for (uint64_t index = 0; index < *count; index++)
		if (memcmp(&rules[index], &rule, sizeof(rule)) == 0)
			return 0;
	if (*count == ARENA_SLOW_RULES)
		return error_set(
			error, "there are too many --slow paths; give fewer, or one time for all");
	rules[(*count)++] = rule;
	return 0;
}

/* Names may hold dots, so any ending of the path could be its last name. */
static int install_endings(struct arena_slow_rule *rules, uint64_t *count, const char *path,
			   uint64_t cycles, struct error *error)
{
	static const enum name_kind kinds[] = { NAME_SPAN, NAME_RECORD };

	for (const char *name = path; name; name = strpbrk(name, ".;"), name += name != NULL) {
		for (size_t kind = 0; kind < sizeof(kinds) / sizeof(*kinds); kind++) {
			struct arena_slow_rule rule = {
				name_hash_of_kind(name, strlen(name), kinds[kind]), cycles, 0
			};

			if (install(rules, count, rule, error))
				return -1;
		}
	}
	return 0;
}

int slow_rules_install(const struct session_options *options, struct arena_slow_rule *rules,
		       uint64_t *rule_count, double cycles_per_nano, bool fresh,
		       struct error *error)
{
	uint64_t count = *rule_count;
	struct arena_slow_rule unusual = { 0, (uint64_t)(UNUSUAL_NANOS_MIN * cycles_per_nano),
					   UNUSUAL_TIMES_MEDIAN };

	if (fresh || count > ARENA_SLOW_RULES)
		count = 0;
	for (size_t index = 0; index < options->slow.count; index++) {
		const struct slow_rule *rule = &options->slow.items[index];
		uint64_t cycles = (uint64_t)fmin((double)rule->nanos * cycles_per_nano, 0x1p62);

		if (rule->path ? install_endings(rules, &count, rule->path, cycles, error)
			       : install(rules, &count, (struct arena_slow_rule){ 0, cycles, 0 },
					 error))
			return -1;
	}
	if (options->why && install(rules, &count, unusual, error))
		return -1;
	/* Release: the runtime reads no rule above this count. */
	__atomic_store_n(rule_count, count, __ATOMIC_RELEASE);
	return 0;
}

/* A rule for the path wins over a rule for all paths, and a later rule wins over an earlier one. */
int64_t slow_rules_threshold(const struct session_options *options, const struct profile *profile,
			     uint32_t path)
{
	int64_t own = -1, any = -1;

	for (size_t index = 0; index < options->slow.count; index++) {
		const struct slow_rule *rule = &options->slow.items[index];

		if (!rule->path)
			any = rule->nanos;
		else if (lookup_match(profile, path, rule->path) != MATCH_NONE)
			own = rule->nanos;
	}
	return own >= 0 ? own : any;
}

void slow_rules_check(const struct session_options *options, const struct profile *profile,
		      struct warnings *warnings)
{
	for (size_t index = 0; index < options->slow.count; index++) {
		const char *text = options->slow.items[index].path;
		struct error warning;
		uint32_t path = 1;

		while (text && path < profile->path_count &&
		       lookup_match(profile, path, text) == MATCH_NONE)
			path++;
		if (!text || path < profile->path_count)
			continue;
		lookup_suggest(profile, text, &warning);
		error_format_prefix(&warning, "--slow");
		warnings_add(warnings, &warning);
	}
}
