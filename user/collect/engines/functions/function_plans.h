/* SPDX-License-Identifier: MIT */
/* Plans the probes of --func in one module: which functions, and which of their instructions. */
#ifndef SPANBPF_COLLECT_ENGINES_FUNCTIONS_FUNCTION_PLANS_H
#define SPANBPF_COLLECT_ENGINES_FUNCTIONS_FUNCTION_PLANS_H

#include "code/files/modules.h"
#include "code/probes/plan.h"
#include "collect/context.h"
#include "collect/engines/functions/span_names.h"

/* What all the tracees of a session plan with. */
struct function_planner {
	struct session_context *context;
	struct span_names *names;
	bool *matched;		    /* for each rule, whether it has been found in any program */
	unsigned int *found_probes; /* for each rule of --usdt, which of its probes have, as bits */
};

static inline struct plan function_plan_for(const struct module *module)
{
	return (struct plan){ .file = &module->file, .symbols = &module->symbols };
}

/*
 * Plans the chosen functions, and warns of any that are unsafe. Returns how many it planned, or -1.
 */
int function_plan_chosen(struct plan *plan, const struct function_planner *planner,
			 struct modules *modules, struct module *module, struct error *error);
/* Plans the C++ library's throw and catch, which tell BPF that an exception has ended calls. */
int function_plan_exceptions(struct plan *plan, struct modules *modules, struct module *module,
			     struct error *error);

#endif
