/* SPDX-License-Identifier: MIT */
/* Tells what --patch would do with each chosen function of a module. */
#ifndef SPANBPF_CODE_PATCHES_OUTCOMES_H
#define SPANBPF_CODE_PATCHES_OUTCOMES_H

#include "code/probes/function_search.h"

/* `refusal` is NULL for a function that would be patched. */
typedef int outcome_visitor(const struct module *module, const struct symbol *symbol,
			    const char *refusal, void *context, struct error *error);

struct outcome_search {
	const struct probe_choice *choice;
	struct modules *modules;
	bool *matched;	  /* set for each pattern that matches */
	bool from_inside; /* as under `run`, and not through padding */
	outcome_visitor *visit;
	void *context;
};

int outcomes_visit(const struct outcome_search *search, struct module *module, struct error *error);

#endif
