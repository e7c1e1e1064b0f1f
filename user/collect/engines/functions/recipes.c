/* SPDX-License-Identifier: MIT */
#include "collect/engines/functions/recipes.h"

#include "code/usdt/operands.h"
#include "parse/name_template.h"

#include <stdio.h>

/* Returns NULL unless exactly one variable has the name. A static one may share it. */
static const struct symbol *find_variable(struct recipe_maker *maker, const char *name)
{
	const struct symbol *found = NULL;
	size_t length = strlen(name);
	struct error warning;

	if (!maker->has_read_variables &&
	    module_read_variables(maker->modules, maker->module, &maker->variables, &warning))
		warnings_add(maker->modules->warnings, &warning);
	maker->has_read_variables = true;
	for (size_t index = 0; index < maker->variables.count; index++) {
		const struct symbol *each = &maker->variables.items[index];

		if (strncmp(each->raw, name, length) != 0 ||
		    (each->raw[length] && each->raw[length] != '@'))
			continue;
		if (found && found->address != each->address)
			return NULL;
		found = each;
	}
	return found;
}

/* Returns false, with the reason, if BPF cannot be told where the field is. */
static bool locate(struct recipe_maker *maker, const struct name_field *field, const char *text,
		   struct operand *operand, struct error *why)
{
	struct parsed_operand parsed = { .operand = { .base = NO_REGISTER,
						      .index = NO_REGISTER,
						      .is_signed = true,
						      .is_in_memory = true } };
	const struct symbol *variable;

	if (field->argument < 0) {
		snprintf(parsed.variable, sizeof(parsed.variable), "%s", field->variable);
	} else if (!operand_parse(text, &parsed)) {
		error_format(
			why,
			"the operand %s is of a form that cannot be read; use another argument",
			text);
		return false;
	}
	*operand = parsed.operand;
	if (!parsed.variable[0])
		return true;
	variable = find_variable(maker, parsed.variable);
	if (!variable) {
		error_format(
			why,
			"%.300s has no symbol, or several, for the variable %s; install its debug symbols, or use another field",
			maker->module->path, parsed.variable);
		return false;
	}
	operand->displacement += variable->address + maker->module->bias;
	if (field->argument < 0)
		operand->bytes = variable->size < sizeof(uint64_t) ? (uint8_t)variable->size
								   : sizeof(uint64_t);
	/* An array of text is its own address. */
	if (field->argument < 0 && field->format >= FIELD_STRING &&
	    variable->size != sizeof(uint64_t))
		*operand = (struct operand){ operand->displacement, NO_REGISTER, NO_REGISTER,
					     .bytes = sizeof(uint64_t) };
	return true;
}

static int add_field(struct recipe_maker *maker, struct recipe *recipe,
		     const struct name_field *field, const struct usdt_site *site,
		     struct error *error)
{
	struct operand *operand = &recipe->fields[recipe->field_count++];
	char text[OPERAND_TEXT_BYTES] = "";
	struct error warning;

	if (site && field->argument >= 0 && !operand_text(site->operands, field->argument, text))
		return error_set(
			error,
			"%.100s:%.100s has no arg%d; count from arg0, as `spanbpf list` shows them",
			site->provider, site->name, field->argument);
	if (!site && field->argument >= 0) {
		*operand = operand_of_function(field->argument);
	} else if (!locate(maker, field, text, operand, &warning)) {
		recipe->flags |= RECIPE_IS_UNREADABLE;
		error_format_prefix(&warning, "some calls of %.200s have no name",
				    span_names_text(maker->names, recipe->source));
		warnings_add(maker->modules->warnings, &warning);
	}
	operand->format = field->format;
	return 0;
}

uint32_t recipe_make(struct recipe_maker *maker, struct recipe recipe, const struct usdt_site *site,
		     struct error *error)
{
	const char *text = maker->names->choice->rules[recipe.rule].name;
	struct name_template template = { 0 };

	recipe.name = recipe.source;
	if (text && name_template_parse(text, &template, error))
		return 0;
	for (size_t index = 0; index < template.count; index++)
		if (add_field(maker, &recipe, &template.fields[index], site, error))
			return 0;
	if (text && !template.count) {
		char *fixed = name_template_fill(text, NULL);

		(void)error_no_memory(error);
		recipe.name = fixed ? span_names_number(maker->names, fixed, error) : 0;
		free(fixed);
	}
	/* BPF tells the sites of a pair apart by their recipes. */
	recipe.site = site ? (uint32_t)site->address : 0;
	return recipe.name || template.count ? span_names_recipe(maker->names, &recipe, error) : 0;
}

void recipe_maker_release(struct recipe_maker *maker)
{
	symbols_release(&maker->variables);
}
