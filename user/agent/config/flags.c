/* SPDX-License-Identifier: MIT */
#include "agent/config/flags.h"

#include "parse/yaml_tree.h"

#include <stdio.h>
#include <string.h>

static bool has_keys(const struct field *field)
{
	return field->shape == SHAPE_SECTION || field->shape == SHAPE_SECTIONS;
}

static json_t *flag_text(const char *text, struct error *error)
{
	json_t *value = json_string(text);

	if (!value)
		error_format(error, "it is not UTF-8; write it in that");
	return value;
}

static int add_pair(json_t *map, const char *text, char separator, struct error *error)
{
	const char *middle = strchr(text, separator);

	if (!middle || middle == text)
		return error_set(error, "it is not a pair; write NAME%cVALUE", separator);
	error_format(error, "it is not UTF-8; write it in that");
	return json_object_setn_new(map, text, (size_t)(middle - text),
				    json_string(middle + 1 + strspn(middle + 1, " ")));
}

/* Makes a new item of a list. If `rest` names no member of a section, the value is YAML. */
static json_t *flag_item(const struct field *field, const char *rest, const char *value,
			 struct error *error)
{
	char braced[1024];
	json_t *item;

	if (has_keys(field) && !rest[0]) {
		snprintf(braced, sizeof(braced), value[0] == '{' ? "%s" : "{%s}", value);
		return yaml_tree_from_text(braced, error);
	}
	item = flag_text(value, error);
	return item && has_keys(field) ? json_pack("{so}", rest + 1, item) : item;
}

/* A key such as "spans[<].as" sets a member of the item that an earlier flag has added. */
static int add_to_last(const json_t *list, const char *key, const char *value, struct error *error)
{
	json_t *last = json_array_get(list, json_array_size(list) - 1);

	if (!json_is_object(last) || json_object_get(last, key))
		return error_set(error,
				 "it has nothing to name; put one after each --usdt or --func");
	return json_object_set_new(last, key, flag_text(value, error));
}

static json_t *origin_for(const struct flag *flag)
{
	return flag->name ? json_sprintf("--%s", flag->name) : json_string("the URL");
}

static int apply_flag(struct origins *origins, json_t *tree, const struct section *section,
		      const struct flag *flag, struct error *error)
{
	struct dotted_key dotted = { "" };

	for (const char *rest = flag->key; json_is_object(tree); rest++) {
		size_t length = strcspn(rest, ".[{");
		const struct field *field;
		char key[32];
		json_t *old;

		snprintf(key, sizeof(key), "%.*s", (int)length, rest);
		rest += length;
		field = schema_find(section, key);
		dotted = dotted_key_in(dotted.text, key);
		old = json_incref(json_object_get(tree, key));
		if (!old || field->shape == SHAPE_ONE)
			json_object_set_new(origins->by_key, dotted.text, origin_for(flag));
		if (field->shape == SHAPE_ONE) {
			json_decref(old);
			return json_object_set_new(
				tree, key, flag_text(flag->value ? flag->value : "true", error));
		}
		if (strncmp(rest, "[<].", 4) == 0) {
			json_decref(old);
			return add_to_last(old, rest + 4, flag->value, error);
		}
		if (*rest == '[') {
			old = json_is_array(old)	  ? old
			      : !old || json_is_null(old) ? json_array()
							  : json_pack("[o]", old);
			json_object_set_new(tree, key, old);
			json_object_set_new(origins->by_key,
					    dotted_key_at(dotted.text, json_array_size(old)).text,
					    origin_for(flag));
			return json_array_append_new(
				old, flag_item(field, rest + 2, flag->value, error));
		}
		old = has_keys(field) ? yaml_tree_spell_out(old, field->section->fields->key)
		      : !old || json_is_null(old) ? json_object()
						  : old;
		json_object_set_new(tree, key, old);
		if (*rest == '{')
			return json_is_object(old) ? add_pair(old, flag->value, rest[1], error) : 0;
		tree = old;
		section = field->section;
	}
	/* The file has something else there, which filling the settings will refuse. */
	return 0;
}

int flags_apply(const struct flag_list *flags, const struct section *section, json_t *tree,
		struct origins *origins, struct error *error)
{
	for (const struct flag *flag = flags->items; flag && flag < flags->items + flags->count;
	     flag++) {
		if (apply_flag(origins, tree, section, flag, error) == 0)
			continue;
		origins->blames_flag = true;
		return flag->name ? error_prefix(error, "--%s", flag->name) : -1;
	}
	return 0;
}
