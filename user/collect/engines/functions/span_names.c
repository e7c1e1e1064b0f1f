/* SPDX-License-Identifier: MIT */
#include "collect/engines/functions/span_names.h"

#include "parse/name_template.h"

#include <bpf/bpf.h>
#include <spanbpf/key.h>

#define NAME_UNREADABLE "[unreadable]"
#define NAME_EMPTY "[empty]"

struct fixed_name {
	char *text;
	bool is_dropped;
};

uint32_t span_names_number(struct span_names *names, const char *text, struct error *error)
{
	struct fixed_name *name =
		keyed_array_at(&names->fixed, name_hash(text, strlen(text)), error);

	if (name && !name->text)
		name->text = strdup(text);
	if (name && !name->text)
		(void)error_no_memory(error);
	return name && name->text ? (uint32_t)(name - names->fixed.items) + 1 : 0;
}

uint32_t span_names_recipe(struct span_names *names, const struct recipe *recipe,
			   struct error *error)
{
	uint64_t key = name_hash((const char *)recipe, sizeof(*recipe));
	uint32_t index = (uint32_t)names->recipes.count,
		 known = key_table_find(&names->recipes, key);

	if (known)
		return known;
	if (bpf_map_update_elem(watcher_map(names->watcher, "recipes"), &index, recipe, BPF_ANY)) {
		error_format(error, "over %d sites have names of their own to make; probe fewer",
			     RECIPES_MAX);
		return 0;
	}
	return key_table_add(&names->recipes, key, index + 1, error) ? 0 : index + 1;
}

static struct fixed_name *fixed_at(const struct span_names *names, uint64_t number)
{
	return number && number <= names->fixed.count ? &names->fixed.items[number - 1] : NULL;
}

const char *span_names_text(const struct span_names *names, uint32_t number)
{
	return fixed_at(names, number) ? fixed_at(names, number)->text : NAME_OTHER;
}

void span_names_drop(struct span_names *names, uint32_t number)
{
	if (fixed_at(names, number))
		fixed_at(names, number)->is_dropped = true;
}

bool span_names_is_dropped(const struct span_names *names, uint32_t number)
{
	return fixed_at(names, number) && fixed_at(names, number)->is_dropped;
}

static uint32_t made_path(const struct span_names *names, struct accumulator *accumulator,
			  uint32_t parent, uint64_t name, struct error *error)
{
	struct made_name made;
	uint32_t path = 0;
	size_t length;
	char *text;

	if (bpf_map_lookup_elem(watcher_map(names->watcher, "made_names"), &name, &made) ||
	    made.rule >= names->choice->rule_count || !names->choice->rules[made.rule].name)
		return accumulator_child(accumulator, parent, NAME_OTHER, strlen(NAME_OTHER),
					 PATH_SPAN, error);
	text = name_template_fill(names->choice->rules[made.rule].name, &made);
	if (!text) {
		(void)error_no_memory(error);
		return 0;
	}
	length = strnlen(text, NAME_BYTES_MAX);
	if (accumulator_lose(accumulator, LOSS_LONG_NAMES, made.was_cut || text[length], error) ==
	    0)
		path = accumulator_child(accumulator, parent, length ? text : NAME_EMPTY,
					 length ? length : strlen(NAME_EMPTY), PATH_SPAN, error);
	free(text);
	return path;
}

uint32_t span_names_path(const struct span_names *names, struct accumulator *accumulator,
			 uint32_t parent, const struct function_node *node, struct error *error)
{
	const struct fixed_name *fixed = fixed_at(names, node->name);
	const char *text = fixed				    ? fixed->text
			   : node->name == FUNCTION_NAME_UNREADABLE ? NAME_UNREADABLE
								    : NAME_OTHER;

	if (node->name & FUNCTION_NAME_MADE)
		return made_path(names, accumulator, parent, node->name, error);
	return accumulator_child(accumulator, parent, text, strlen(text),
				 node->name == node->source && accumulator_is_usual_wait(text)
					 ? PATH_WAIT
					 : PATH_SPAN,
				 error);
}

void span_names_release(struct span_names *names)
{
	for (size_t index = 0; index < names->fixed.count; index++)
		free(names->fixed.items[index].text);
	keyed_array_release(&names->fixed);
	key_table_release(&names->recipes);
}
