/* SPDX-License-Identifier: MIT */
/* Plans the probes of --usdt in one module. */
#ifndef SPANBPF_COLLECT_ENGINES_FUNCTIONS_PAIR_PLANS_H
#define SPANBPF_COLLECT_ENGINES_FUNCTIONS_PAIR_PLANS_H

#include "collect/engines/functions/function_plans.h"

/* Returns how many sites it planned, or -1. */
int pair_plan_chosen(struct plan *plan, const struct function_planner *planner,
		     struct modules *modules, struct module *module, struct error *error);
/* Fails with an explanation of the first probe that has been found nowhere, unless it is a
 * preset's. */
int pair_plan_explain(const struct function_planner *planner, struct modules *modules,
		      struct error *error);

#endif
