/* SPDX-License-Identifier: MIT */
#include "code/probes/function_search.h"

#include "code/files/demangle.h"

#include <stdlib.h>
#include <string.h>

/* "open", "__open" and "open64" are names for one function, and not functions that were folded. */
static bool are_kin(const char *one, const char *other)
{
	return strstr(one, other + strspn(other, "_")) || strstr(other, one + strspn(one, "_"));
}

/* A linker may fold functions whose code is the same. Only their names tell them from aliases. */
static void warn_if_folded(const struct choice_file *file, const struct symbol *symbol,
			   struct warnings *warnings)
{
	symbols_for_each_alias(alias, file->symbols, symbol) {
		char *own = alias == symbol ? NULL : demangle_short(symbol->raw),
		     *other = own ? demangle_short(alias->raw) : NULL;
		bool is_folded =
			other && !are_kin(own, other) && !(other[0] == '_' && !file->is_executable);
		struct error warning;

		if (is_folded)
			error_format(
				&warning,
				"%.200s shares its code with %.200s, so the calls of both are counted as one; if the linker has folded them, link without --icf",
				own, other);
		free(own);
		free(other);
		if (is_folded) {
			warnings_add(warnings, &warning);
			return;
		}
	}
}

struct search {
	const struct probe_choice *choice;
	const bool *applies;
	bool *matched;
	struct choice_file file;
	struct warnings *warnings;
};

/* Returns the last rule that chooses the function, plus 1; or 0. */
static size_t choose(const struct search *search, const struct symbol *symbol)
{
	size_t chosen = 0;

	for (size_t rule = 0; rule < search->choice->rule_count; rule++) {
		if (!search->applies[rule] ||
		    !choice_probes(search->choice, search->choice->rules[rule].text, &search->file,
				   symbol))
			continue;
		search->matched[rule] = true;
		chosen = rule + 1;
	}
	return chosen;
}

static int search_file(const struct search *search, const struct module *module,
		       function_visitor *visit, void *context, struct error *error)
{
	const struct symbols *symbols = search->file.symbols;
	unsigned int warnings_before = search->warnings->count;
	const struct symbol *last = NULL;
	struct error warning;

	for (size_t index = 0; index < symbols->count; index++) {
		const struct symbol *symbol = &symbols->items[index];
		size_t chosen = choose(search, symbol);

		if (!chosen || (last && last->address == symbol->address))
			continue;
		if (symbols->is_go)
			return error_set(
				error,
				"%s is a Go program, whose stacks move, so --func cannot tell when its calls end; use --stacks",
				search->file.path);
		if (search->warnings->count == warnings_before)
			warn_if_folded(&search->file, symbol, search->warnings);
		last = symbol;
		if (visit(module, symbol, chosen - 1, context, error))
			return -1;
	}
	for (size_t rule = 0; rule < search->choice->rule_count; rule++)
		if (search->applies[rule] && search->matched[rule] &&
		    choice_is_indirect(search->choice->rules[rule].text, &search->file, &warning))
			warnings_add(search->warnings, &warning);
	return 0;
}

/* The vDSO is not a file, and the profiler's own libraries work while the runtime is busy. */
static bool is_left_out(const struct module *module)
{
	return module->path[0] == '[' || strstr(module->path, "/libspanbpf_");
}

int function_search(const struct probe_choice *choice, struct modules *modules,
		    struct module *module, bool *matched, function_visitor *visit, void *context,
		    struct error *error)
{
	bool *applies = calloc(choice->rule_count + 1, sizeof(*applies));
	struct search search = { choice,
				 applies,
				 matched,
				 { module->path, NULL, module->is_executable },
				 modules->warnings };
	int result = applies ? 0 : error_no_memory(error);

	for (size_t rule = 0; result == 0 && !is_left_out(module) && rule < choice->rule_count;
	     rule++) {
		applies[rule] = !choice->rules[rule].is_pair &&
				choice_may_search(choice->rules[rule].text, module->path,
						  module->is_executable,
						  modules->first->is_executable
							  ? module_symbols(modules, modules->first)
							  : NULL);
		if (applies[rule])
			search.file.symbols = module_symbols(modules, module);
	}
	if (search.file.symbols)
		result = search_file(&search, module, visit, context, error);
	free(applies);
	return result;
}

int function_search_explain(const struct probe_choice *choice, struct modules *modules,
			    const bool *matched, struct error *error)
{
	struct choice_file *files = NULL;
	size_t pattern = 0, count = 0, capacity = 0;
	int result = 0;

	while (pattern < choice->rule_count &&
	       (matched[pattern] || choice->rules[pattern].is_pair ||
		choice->rules[pattern].is_optional))
		pattern++;
	if (pattern == choice->rule_count)
		return 0;
	for (struct module *module = modules->first; result == 0 && module; module = module->next) {
		result = array_reserve(files, capacity, count + 1, error);
		if (result == 0)
			files[count++] = (struct choice_file){
				module->path,
				module->tried_symbols ? module_symbols(modules, module) : NULL,
				module->is_executable
			};
	}
	if (result == 0)
		choice_explain(choice, choice->rules[pattern].text, files, count, error);
	free(files);
	return -1;
}
