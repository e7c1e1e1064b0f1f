/* SPDX-License-Identifier: MIT */
#include "code/probes/function_search.h"

#include <stdlib.h>

static int search(const struct function_choice *choice, const bool *applies,
		  const struct choice_file *file, const struct module *module, bool *matched,
		  function_visitor *visit, void *context, struct error *error)
{
	const struct symbol *last = NULL;

	for (size_t index = 0; index < file->symbols->count; index++) {
		const struct symbol *symbol = &file->symbols->items[index];
		bool chosen = false;

		for (size_t pattern = 0; pattern < choice->probed.count; pattern++)
			if (applies[pattern] &&
			    choice_probes(choice, choice->probed.items[pattern], file, symbol))
				chosen = matched[pattern] = true;
		if (!chosen || (last && last->address == symbol->address))
			continue;
		if (file->symbols->is_go)
			return error_set(
				error,
				"%s is a Go program, whose stacks move, so --func cannot tell when its calls end; use --stacks",
				file->path);
		last = symbol;
		if (visit(module, symbol, context, error))
			return -1;
	}
	return 0;
}

int function_search(const struct function_choice *choice, struct modules *modules,
		    struct module *module, bool *matched, function_visitor *visit, void *context,
		    struct error *error)
{
	const struct symbols *executable =
		modules->first->is_executable ? module_symbols(modules, modules->first) : NULL;
	struct choice_file file = { module->path, NULL, module->is_executable };
	bool *applies = calloc(choice->probed.count + 1, sizeof(*applies));
	int result = applies ? 0 : error_no_memory(error);

	/* The vDSO is not a file, so it cannot have a uprobe. */
	for (size_t pattern = 0;
	     result == 0 && module->path[0] != '[' && pattern < choice->probed.count; pattern++) {
		applies[pattern] = choice_may_search(choice->probed.items[pattern], module->path,
						     module->is_executable, executable);
		if (applies[pattern])
			file.symbols = module_symbols(modules, module);
	}
	if (file.symbols)
		result = search(choice, applies, &file, module, matched, visit, context, error);
	free(applies);
	return result;
}

int function_search_explain(const struct function_choice *choice, struct modules *modules,
			    const bool *matched, struct error *error)
{
	struct choice_file *files = NULL;
	size_t pattern = 0, count = 0, capacity = 0;
	int result = 0;

	while (pattern < choice->probed.count && matched[pattern])
		pattern++;
	if (pattern == choice->probed.count)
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
		choice_explain(choice, choice->probed.items[pattern], files, count, error);
	free(files);
	return -1;
}
