/* SPDX-License-Identifier: MIT */
/* Says early what the probes cost the program, and chooses which to take out to keep within
 * --budget. */
#ifndef SPANBPF_COLLECT_ENGINES_FUNCTIONS_BUDGET_H
#define SPANBPF_COLLECT_ENGINES_FUNCTIONS_BUDGET_H

#include "collect/context.h"
#include "collect/engines/functions/function_tree.h"

/* The caller sets the first three members, and zeroes the rest. */
struct budget {
	struct session_context *context;
	struct function_tree *tree;
	struct span_names *names;
	int64_t next_check_nanos;
	unsigned int checks;
	bool has_warned;
};

/* Call this at each baseline. */
void budget_plan_check(struct budget *budget);
bool budget_is_due(const struct budget *budget);
/* Call this after a snapshot. Returns 1 if it has dropped some functions or pairs, 0 if not, or -1.
 */
int budget_check(struct budget *budget, bool may_drop, struct error *error);

#endif
