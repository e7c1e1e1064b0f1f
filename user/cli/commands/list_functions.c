/* SPDX-License-Identifier: MIT */
#include "cli/commands/list_functions.h"

#include "base/log.h"
#include "base/text.h"
#include "cli/commands/list_modules.h"
#include "code/files/demangle.h"
#include "code/patches/outcomes.h"
#include "code/probes/plan.h"
#include "json/writer.h"

#include <inttypes.h>

struct listing {
	FILE *out;
	bool json;
};

static void write_json(FILE *out, const struct module *module, const struct symbol *symbol,
		       const char *name, const char *reason)
{
	struct json_writer json = { .out = out };
	char address[24];

	snprintf(address, sizeof(address), "0x%" PRIx64, symbol->address);
	json_open_object(&json, NULL);
	json_put_string(&json, "name", name);
	json_put_string(&json, "symbol", symbol->raw);
	json_put_string(&json, "object", module->path);
	json_put_string(&json, "address", address);
	if (reason)
		json_put_string(&json, "leftOut", reason);
	json_close_object(&json);
	putc('\n', out);
}

static int write_function(const struct module *module, const struct symbol *symbol,
			  const char *refusal, void *context, struct error *error)
{
	const struct listing *listing = context;
	char *name = listing->json || strchr(symbol->raw, '.') ? demangle_short(symbol->raw)
							       : demangle_whole(symbol->raw);

	if (!name)
		return error_no_memory(error);
	if (listing->json) {
		write_json(listing->out, module, symbol, name, refusal);
	} else {
		text_write_visible(listing->out, name, "");
		fputs(module->is_executable ? "" : "  ", listing->out);
		text_write_visible(listing->out, module->is_executable ? "" : module->path, "");
		fprintf(listing->out, refusal ? "  (left out: %s)\n" : "\n", refusal);
	}
	free(name);
	return 0;
}

static int write_probed(const struct module *module, const struct symbol *symbol, size_t rule,
			void *context, struct error *error)
{
	struct plan plan = { .file = &module->file, .symbols = &module->symbols };
	int planned = plan_function(
		&plan, symbol, (struct function_probe){ .name = 1, .roles = ROLE_ENTRY }, error);

	(void)rule;
	plan_release(&plan);
	return planned < 0 ? -1
			   : write_function(module, symbol, planned ? NULL : error->message,
					    context, error);
}

int list_functions(const struct options *options, bool json, FILE *out, struct error *error)
{
	const struct probe_choice *choice = &options->session.probes;
	bool *matched = calloc(choice->rule_count, sizeof(*matched));
	struct listing listing = { out, json };
	struct warnings warnings = { 0 };
	struct modules modules;
	/* A file is shown as `run` would patch it, and a process as `attach` would. */
	struct outcome_search patches = { choice,	 &modules,	 matched,
					  !options->pid, write_function, &listing };
	int result;

	modules_init(&modules, &warnings);
	result = matched ? list_open_modules(options, &modules, error) : error_no_memory(error);
	for (struct module *module = modules.first; result == 0 && module; module = module->next)
		result = options->session.patch ? outcomes_visit(&patches, module, error)
						: function_search(choice, &modules, module, matched,
								  write_probed, &listing, error);
	if (result == 0)
		result = function_search_explain(choice, &modules, matched, error);
	for (unsigned int index = 0; index < warnings.count; index++)
		log_line("warning: %s", warnings.items[index].message);
	modules_release(&modules);
	free(matched);
	return result;
}
