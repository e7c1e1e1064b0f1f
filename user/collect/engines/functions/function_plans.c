/* SPDX-License-Identifier: MIT */
#include "collect/engines/functions/function_plans.h"

#include "code/files/demangle.h"
#include "code/patches/outcomes.h"
#include "collect/engines/functions/recipes.h"

#include <stdlib.h>
#include <string.h>

struct planning {
	struct plan *plan;
	struct recipe_maker maker;
	struct key_table patchable; /* by address, the functions that --unpatched passes over */
	int functions, skipped;
	struct error first_reason;
};

/* Returns as plan_function does. */
static int plan_named(struct planning *planning, const struct symbol *symbol, size_t rule,
		      uint32_t number, struct error *error)
{
	struct function_probe probe = { .name = number, .roles = ROLE_ENTRY };

	if (planning->maker.names->choice->rules[rule].name) {
		probe.entry_recipe = recipe_make(
			&planning->maker, (struct recipe){ .rule = (uint32_t)rule }, NULL, error);
		if (!probe.entry_recipe)
			return -1;
	}
	return plan_function(planning->plan, symbol, probe, error);
}

static int plan_one(const struct module *module, const struct symbol *symbol, size_t rule,
		    void *context, struct error *error)
{
	struct planning *planning = context;
	char *name = demangle_short(symbol->raw);
	uint32_t number = name ? span_names_number(planning->maker.names, name, error) : 0;
	int result = name ? -1 : error_no_memory(error);

	if (number && (span_names_is_dropped(planning->maker.names, number) ||
		       key_table_find(&planning->patchable, symbol->address))) {
		free(name);
		return 0;
	}
	if (number)
		result = plan_named(planning, symbol, rule, number, error);
	(void)module;
	if (result == 0 && !planning->skipped++)
		error_format(&planning->first_reason, "%.200s: %.200s", name, error->message);
	planning->functions += result > 0;
	free(name);
	return result < 0 ? -1 : 0;
}

static int note_patchable(const struct module *module, const struct symbol *symbol,
			  const char *refusal, void *context, struct error *error)
{
	(void)module;
	return refusal ? 0 : key_table_add(context, symbol->address, 1, error);
}

int function_plan_chosen(struct plan *plan, const struct function_planner *planner,
			 struct modules *modules, struct module *module, struct error *error)
{
	struct planning planning = {
		.plan = plan,
		.maker = { .names = planner->names, .modules = modules, .module = module }
	};
	const struct session_options *options = planner->context->options;
	struct outcome_search patches = { planner->names->choice, modules,
					  planner->matched,	  options->patches_from_inside,
					  note_patchable,	  &planning.patchable };
	struct error warning;
	int result = (options->unpatched && outcomes_visit(&patches, module, error)) ||
		     function_search(planner->names->choice, modules, module, planner->matched,
				     plan_one, &planning, error);

	key_table_release(&planning.patchable);
	recipe_maker_release(&planning.maker);
	if (result || plan_ends(plan, error))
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
	if (module_is_exception_library(module))
		module_symbols(modules, module);
	for (size_t index = 0; index < module->symbols.count; index++) {
		const struct symbol *symbol = &module->symbols.items[index];
		uint32_t role = strcmp(symbol->raw, "__cxa_begin_catch") == 0	     ? ROLE_CATCH
				: strcmp(symbol->raw, "_Unwind_RaiseException") == 0 ? ROLE_THROW
										     : 0;

		if (role && plan_function(plan, symbol, (struct function_probe){ .roles = role },
					  error) < 0)
			return -1;
	}
	return 0;
}
