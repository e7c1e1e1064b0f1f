/* SPDX-License-Identifier: MIT */
/* Finds the functions of --func in a program's modules, for probing them and for `list`. */
#ifndef SPANBPF_CODE_FUNCTION_SEARCH_H
#define SPANBPF_CODE_FUNCTION_SEARCH_H

#include "code/files/module_tables.h"
#include "code/probes/choice.h"

/* Called once for each function, under the first of its names that matches, with the last rule that
 * does. */
typedef int function_visitor(const struct module *module, const struct symbol *symbol, size_t rule,
			     void *context, struct error *error);

/* Sets `matched[pattern]` for each pattern that matches in this module. */
int function_search(const struct probe_choice *choice, struct modules *modules,
		    struct module *module, bool *matched, function_visitor *visit, void *context,
		    struct error *error);
/* Fails with an explanation of the first pattern that has not matched, unless it is a preset's. */
int function_search_explain(const struct probe_choice *choice, struct modules *modules,
			    const bool *matched, struct error *error);

#endif
