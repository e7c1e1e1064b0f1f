/* SPDX-License-Identifier: MIT */
#include "agent/config/fill.h"

#include "base/text.h"
#include "parse/yaml_tree.h"

#include <limits.h>
#include <string.h>

struct filling {
	struct settings *settings;
	struct origins *origins;
	struct error *error;
};

/* In every function here, `dotted` is the dotted key of the setting that is being filled. */
static int blame(struct filling *filling, const char *dotted)
{
	return origins_blame(filling->origins, filling->error, "%s", dotted);
}

static int refuse(struct filling *filling, const char *dotted, const char *why)
{
	error_format(filling->error, "%s", why);
	return blame(filling, dotted);
}

static int refuse_key(struct filling *filling, const struct section *section, const char *key,
		      const char *dotted)
{
	const struct field *nearest = section->fields;

	for (const struct field *field = section->fields; field->key; field++)
		if (!field->is_derived &&
		    text_distance(key, field->key) < text_distance(key, nearest->key))
			nearest = field;
	if (text_distance(key, nearest->key) > 2)
		return refuse(
			filling, dotted,
			"there is no such setting here; check its name and its indent against docs/agent.md");
	error_format(filling->error, "there is no such setting here; did you mean '%s'?",
		     nearest->key);
	return blame(filling, dotted);
}

static int fill_value(struct filling *filling, const struct value_kind *kind, const json_t *tree,
		      const char *dotted, void *member)
{
	const char *text = json_is_null(tree) ? "" : json_string_value(tree);
	const char *file = filling->origins->path, *slash = file ? strrchr(file, '/') : NULL;
	char path[PATH_MAX];

	if (!text)
		return refuse(
			filling, dotted,
			"it takes one value; write KEY: VALUE, and quote a text that has brackets");
	if (!text[0])
		return refuse(filling, dotted, "it is empty; give a value, or leave it out");
	if (kind->is_path && slash && text[0] != '/' &&
	    json_is_integer(origins_find(filling->origins, dotted))) {
		snprintf(path, sizeof(path), "%.*s/%s", (int)(slash - file), file, text);
		text = path;
	}
	return schema_read_value(filling->settings, kind, text, member, filling->error)
		       ? blame(filling, dotted)
		       : 0;
}

static int fill_map(struct filling *filling, const struct field *field, json_t *tree,
		    const char *dotted, struct pair_list *map)
{
	const char *name;
	json_t *value;

	if (!json_is_object(tree) && !json_is_null(tree))
		return refuse(filling, dotted, "it takes pairs; write NAME: VALUE under it");
	map->items = settings_allocate(filling->settings, json_object_size(tree),
				       sizeof(*map->items), filling->error);
	if (!map->items)
		return -1;
	json_object_foreach(tree, name, value) {
		struct pair *pair = &map->items[map->count++];

		pair->name = settings_adopt(filling->settings, strdup(name), filling->error);
		if (!pair->name || fill_value(filling, field->kind, value,
					      dotted_key_in(dotted, name).text, &pair->value))
			return -1;
	}
	return 0;
}

/* NOLINTBEGIN(misc-no-recursion): no deeper than the schema */
static int fill_struct(struct filling *filling, const struct section *section, json_t *tree,
		       const char *dotted, char *members);

/* A single item may stand for a list that has only that item. */
static int fill_list(struct filling *filling, const struct field *field, json_t *tree,
		     const char *dotted, struct any_list *list)
{
	const struct section *section = field->section;
	bool is_list = json_is_array(tree);

	list->count = is_list ? json_array_size(tree) : !json_is_null(tree);
	list->items =
		settings_allocate(filling->settings, list->count, section->bytes, filling->error);
	if (!list->items)
		return -1;
	for (size_t index = 0; index < list->count; index++) {
		struct dotted_key inner =
			is_list ? dotted_key_at(dotted, index) : dotted_key_in("", dotted);
		json_t *value = is_list ? json_array_get(tree, index) : tree;
		char *item = list->items + index * section->bytes;

		if (field->shape == SHAPE_LIST
			    ? fill_value(filling, field->kind, value, inner.text, item)
			    : schema_set_defaults(filling->settings, section, item,
						  filling->error) ||
				      fill_struct(filling, section, value, inner.text, item))
			return -1;
	}
	return 0;
}

static int fill_section(struct filling *filling, const struct field *field, json_t *tree,
			const char *dotted, void *member)
{
	char *members = schema_new_section(filling->settings, field->section, filling->error);

	if (!members)
		return -1;
	if (field->inherits_collect && filling->settings->collect)
		memcpy(members, filling->settings->collect, field->section->bytes);
	memcpy(member, &members, sizeof(members));
	return fill_struct(filling, field->section, tree, dotted, members);
}

static int fill_member(struct filling *filling, const struct field *field, json_t *tree,
		       const char *outer, char *members)
{
	struct dotted_key dotted = dotted_key_in(outer, field->key);
	void *member = members + field->offset;
	bool was_given;

	if (field->shape == SHAPE_SECTION)
		return fill_section(filling, field, tree, dotted.text, member);
	if (field->shape == SHAPE_MAP)
		return fill_map(filling, field, tree, dotted.text, member);
	if (field->shape != SHAPE_ONE)
		return fill_list(filling, field, tree, dotted.text, member);
	was_given = !field->kind->bytes && !field->default_text && *(const char **)member;
	if (fill_value(filling, field->kind, tree, dotted.text, member))
		return -1;
	if (was_given)
		return refuse(filling, dotted.text, "that is given in two ways; keep one");
	/* Later checks know the setting by its common key. */
	if (field->common_key)
		json_object_set(filling->origins->by_key,
				dotted_key_in(outer, field->common_key).text,
				(json_t *)origins_find(filling->origins, dotted.text));
	return 0;
}

static int fill_members(struct filling *filling, const struct section *section, json_t *map,
			const char *dotted, char *members, bool lists_of_sections)
{
	const char *key;
	json_t *value;

	json_object_foreach(map, key, value) {
		const struct field *field = schema_find(section, key);

		if (!field)
			return refuse_key(filling, section, key, dotted_key_in(dotted, key).text);
		if ((field->shape == SHAPE_SECTIONS) == lists_of_sections &&
		    fill_member(filling, field, value, dotted, members))
			return -1;
	}
	return 0;
}

/* Lists of sections are filled last, because each target inherits from the top-level `collect`. */
static int fill_struct(struct filling *filling, const struct section *section, json_t *tree,
		       const char *dotted, char *members)
{
	json_t *map = yaml_tree_spell_out(json_incref(tree), section->fields->key);
	int result;

	if (!json_is_object(map))
		result = refuse(filling, dotted,
				"it takes settings, not a list; write KEY: VALUE under it");
	else if (fill_members(filling, section, map, dotted, members, false))
		result = -1;
	else
		result = fill_members(filling, section, map, dotted, members, true);
	json_decref(map);
	return result;
}
/* NOLINTEND(misc-no-recursion) */

int fill_settings(struct settings *settings, const struct section *schema, json_t *tree,
		  struct origins *origins, struct error *error)
{
	struct filling filling = { settings, origins, error };

	if (schema_set_defaults(settings, schema, settings, error))
		return -1;
	return fill_struct(&filling, schema, tree, "", (char *)settings);
}
