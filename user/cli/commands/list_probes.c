/* SPDX-License-Identifier: MIT */
#include "cli/commands/list_probes.h"

#include "base/text.h"
#include "cli/commands/list_modules.h"
#include "code/usdt/operands.h"
#include "code/usdt/usdt_sites.h"
#include "parse/name_template.h"
#include "json/writer.h"

#include <stdlib.h>

/* The sites of one probe. They have the same arguments, each in its own places. */
struct listed_probe {
	char name[512];
	const struct usdt_site *site;
	size_t site_count;
	const struct module *module;
};

static int by_name(const void *first, const void *second)
{
	const struct usdt_site *left = first, *right = second;
	int order = strcmp(left->provider, right->provider);

	return order ? order : strcmp(left->name, right->name);
}

/* A note has only the size of an argument, so a pointer shows as uint64. */
static const char *type_of(const char *operand, char type[16])
{
	struct parsed_operand parsed;

	if (!operand_parse(operand, &parsed))
		return "unreadable";
	snprintf(type, 16, "%sint%d", parsed.operand.is_signed ? "" : "u",
		 8 * parsed.operand.bytes);
	return type;
}

static void write_text(FILE *out, const struct listed_probe *probe)
{
	char operand[OPERAND_TEXT_BYTES], type[16];

	text_write_visible(out, probe->name, "");
	fputs("  (", out);
	for (int argument = 0; argument < TEMPLATE_ARGUMENTS_MAX &&
			       operand_text(probe->site->operands, argument, operand);
	     argument++)
		fprintf(out, "%s%s arg%d", argument ? ", " : "", type_of(operand, type), argument);
	fprintf(out, ")  %zu %s", probe->site_count, probe->site_count == 1 ? "site" : "sites");
	fputs(probe->module->is_executable ? "" : "  ", out);
	text_write_visible(out, probe->module->is_executable ? "" : probe->module->path, "");
	putc('\n', out);
}

static void write_json(FILE *out, const struct listed_probe *probe)
{
	char operand[OPERAND_TEXT_BYTES], type[16];
	struct json_writer json = { .out = out };

	json_open_object(&json, NULL);
	json_put_string(&json, "name", probe->name);
	json_put_string(&json, "kind", "usdt");
	json_open_array(&json, "arguments");
	for (int argument = 0; argument < TEMPLATE_ARGUMENTS_MAX &&
			       operand_text(probe->site->operands, argument, operand);
	     argument++)
		json_put_string(&json, NULL, type_of(operand, type));
	json_close_array(&json);
	json_put_unsigned(&json, "sites", probe->site_count);
	json_put_string(&json, "object", probe->module->path);
	json_close_object(&json);
	putc('\n', out);
}

static int write_module(struct modules *modules, struct module *module, bool json, FILE *out,
			struct error *error)
{
	struct usdt_sites sites = { 0 };
	int count = usdt_sites_read(&sites, modules, module, error);

	if (sites.count)
		qsort(sites.items, sites.count, sizeof(*sites.items), by_name);
	for (size_t index = 0; count >= 0 && index < sites.count; count++) {
		struct listed_probe probe = { .site = &sites.items[index], .module = module };

		for (; index < sites.count && by_name(probe.site, &sites.items[index]) == 0;
		     index++)
			probe.site_count++;
		snprintf(probe.name, sizeof(probe.name), "%.200s:%.200s", probe.site->provider,
			 probe.site->name);
		(json ? write_json : write_text)(out, &probe);
	}
	usdt_sites_release(&sites);
	return count;
}

int list_probes(const struct options *options, bool json, bool with_libraries, FILE *out,
		struct error *error)
{
	struct warnings warnings = { 0 };
	struct modules modules;
	int count = 0;

	modules_init(&modules, &warnings);
	if (list_open_modules(options, &modules, error) == 0) {
		for (struct module *module = modules.first; count >= 0 && module;
		     module = with_libraries ? module->next : NULL) {
			int more = write_module(&modules, module, json, out, error);

			count = more < 0 ? -1 : count + more;
		}
	}
	modules_release(&modules);
	return count;
}
