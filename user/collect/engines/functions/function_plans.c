/* SPDX-License-Identifier: MIT */
#include "collect/engines/functions/function_plans.h"

#include "code/files/demangle.h"
#include "code/probes/function_search.h"

#include <stdlib.h>
#include <string.h>

struct planning {
	struct plan *plan;
	struct function_tree *tree;
	int functions, skipped;
	struct error first_reason;
};

static int plan_one(const struct module *module, const struct symbol *symbol, void *context,
		    struct error *error)
{
	struct planning *planning = context;
	char *name = demangle_short(symbol->raw);
	uint32_t number = name ? function_tree_name(planning->tree, name, error) : 0;
	int result = number ? plan_function(planning->plan, symbol, ROLE_ENTRY, number, error)
		     : name ? -1
			    : error_no_memory(error);

	(void)module;
	if (result == 0 && !planning->skipped++)
		error_format(&planning->first_reason, "%.200s: %.200s", name, error->message);
	planning->functions += result > 0;
	free(name);
	return result < 0 ? -1 : 0;
}

int function_plan_chosen(struct plan *plan, const struct function_planner *planner,
			 struct modules *modules, struct module *module, struct error *error)
{
	struct planning planning = { .plan = plan, .tree = planner->tree };
	struct error warning;

	if (function_search(&planner->context->options->functions, modules, module,
			    planner->matched, plan_one, &planning, error) ||
	    plan_ends(plan, error))
		return -1;
	if (planning.skipped) {
		error_format(
			&warning,
			"%d of the functions in %.300s cannot be probed safely and are left out, such as %.500s",
			planning.skipped, module->path, planning.first_reason.message);
		warnings_add(&planner->context->warnings, &warning);
	}
	return planning.functions;
}

int function_plan_exceptions(struct plan *plan, struct modules *modules, struct module *module,
			     struct error *error)
{
	static const char *const libraries[] = { "/libstdc++", "/libc++abi", "/libgcc_s",
						 "/libunwind" };

	for (size_t index = 0; index < ARRAY_LENGTH(libraries); index++)
		if (strstr(module->path, libraries[index]))
			module_symbols(modules, module);
	for (size_t index = 0; index < module->symbols.count; index++) {
		const struct symbol *symbol = &module->symbols.items[index];
		uint32_t role = strcmp(symbol->raw, "__cxa_begin_catch") == 0	     ? ROLE_CATCH
				: strcmp(symbol->raw, "_Unwind_RaiseException") == 0 ? ROLE_THROW
										     : 0;

		if (role && plan_function(plan, symbol, role, 0, error) < 0)
			return -1;
	}
	return 0;
}
