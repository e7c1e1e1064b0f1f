/* SPDX-License-Identifier: MIT */
/* Which functions and USDT probes become spans: --func, --usdt, --as and their like. */
#ifndef SPANBPF_PARSE_PROBE_RULES_H
#define SPANBPF_PARSE_PROBE_RULES_H

#include "base/array.h"
#include "parse/values.h"

#include <stdbool.h>

#define RULE_PROBES_MAX 8

enum recursion {
	RECURSION_UNKNOWN,
	RECURSION_NEVER, /* a start at the same site has missed an end; one at another is the same
			    call */
	RECURSION_ALWAYS
};

struct probe_rule {
	const char *text; /* [LIB:]GLOB, or START,END[,END] */
	const char *name; /* the template of --as, or NULL */
	bool is_pair;
	bool is_optional;  /* it is from a preset, and the program's version may lack it */
	bool is_outermost; /* the pair starts only if no span is open */
	enum recursion recursion;
	const char *enabled; /* another probe, whose semaphore the pair needs raised; or NULL */
};

/* Start with all zeros. The choice owns its arrays, and only those texts that are in `owned`. */
struct probe_choice {
	struct probe_rule *rules;
	size_t rule_count, rule_capacity;
	struct text_list included, excluded, idle;
	double budget_percent; /* 0 for none */
	bool follows_forks;    /* a preset asks for that */
	struct text_list owned;
};

/* Each of these adds to a struct probe_choice. */
value_parser parse_func, parse_usdt, parse_as, parse_budget;

/* "provider:name", inside the text of a rule. */
struct probe_name {
	const char *start;
	int length;
};

/* Returns how many probes a pair has. The first is its start. */
size_t probe_rule_split(const struct probe_rule *rule, struct probe_name names[RULE_PROBES_MAX]);
bool probe_choice_has_pairs(const struct probe_choice *choice);
void probe_choice_release(struct probe_choice *choice);

#endif
