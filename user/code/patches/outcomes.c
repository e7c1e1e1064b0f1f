/* SPDX-License-Identifier: MIT */
#include "code/patches/outcomes.h"

#include "code/patches/move.h"
#include "code/patches/padding_plan.h"
#include "code/patches/patch_plan.h"

static int visit_moved(const struct outcome_search *search, struct module *module,
		       struct error *error)
{
	struct patch_plan plan = { .modules = search->modules, .module = module };
	int result = patch_plan_make(&plan, search->choice, search->matched, error);

	for (size_t index = 0; result == 0 && index < plan.functions.count; index++)
		if (plan.functions.items[index].is_chosen)
			result = search->visit(module, plan.functions.items[index].symbol,
					       plan.functions.items[index].refusal, search->context,
					       error);
	patch_plan_release(&plan);
	return result;
}

static int visit_padded(const struct outcome_search *search, struct module *module,
			struct error *error)
{
	struct padding_plan plan = { .modules = search->modules, .module = module };
	int result = padding_plan_make(&plan, search->choice, search->matched, error);

	for (size_t index = 0; result == 0 && index < plan.count; index++)
		result = search->visit(module, plan.functions[index].symbol,
				       plan.functions[index].refusal, search->context, error);
	padding_plan_release(&plan);
	return result;
}

int outcomes_visit(const struct outcome_search *search, struct module *module, struct error *error)
{
	return search->from_inside && MOVE_IS_POSSIBLE ? visit_moved(search, module, error)
						       : visit_padded(search, module, error);
}
