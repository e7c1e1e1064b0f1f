/* SPDX-License-Identifier: MIT */
/* Turns a rule's template into the recipe by which BPF names the calls at one site. */
#ifndef SPANBPF_COLLECT_ENGINES_FUNCTIONS_RECIPES_H
#define SPANBPF_COLLECT_ENGINES_FUNCTIONS_RECIPES_H

#include "code/usdt/usdt_sites.h"
#include "collect/engines/functions/span_names.h"

/* For one module. The caller sets the first three members, and zeroes the rest. */
struct recipe_maker {
	struct span_names *names;
	struct modules *modules;
	struct module *module;
	struct symbols variables;
	bool has_read_variables;
};

/*
 * Completes a recipe that has its rule, source, pair and flags. `site` is NULL for a function.
 * Returns its number, or 0 on failure.
 */
uint32_t recipe_make(struct recipe_maker *maker, struct recipe recipe, const struct usdt_site *site,
		     struct error *error);
void recipe_maker_release(struct recipe_maker *maker);

#endif
