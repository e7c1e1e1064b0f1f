/* SPDX-License-Identifier: MIT */
#include "parse/preset.h"

#include "base/embed.h"
#include "parse/yaml_tree.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

EMBED_TEXT(preset_postgresql, "presets/postgresql.yaml");
EMBED_TEXT(preset_python, "presets/python.yaml");
EMBED_TEXT(preset_redis, "presets/redis.yaml");

struct reading {
	struct probe_choice *choice;
	struct origins origins;
	struct error *error;
};

/* Hands a copy of a text to a parser. `dotted` says where the text is in the file. */
static int read_value(struct reading *reading, const json_t *value, const char *dotted,
		      value_parser *parse, void *result)
{
	struct text_list *owned = &reading->choice->owned;
	char *copy;

	if (!json_is_string(value))
		return origins_refuse(
			&reading->origins, reading->error,
			"it takes one text; put that in quotes if it has a brace or a comma", "%s",
			dotted);
	if (array_reserve(owned->items, owned->capacity, owned->count + 1, reading->error))
		return -1;
	copy = strdup(json_string_value(value));
	if (!copy)
		return error_no_memory(reading->error);
	owned->items[owned->count++] = copy;
	return parse(copy, result, reading->error)
		       ? origins_blame(&reading->origins, reading->error, "%s", dotted)
		       : 0;
}

static int read_list(struct reading *reading, const json_t *value, const char *key,
		     struct text_list *list)
{
	if (!json_is_array(value))
		return json_is_null(value) ? 0 : read_value(reading, value, key, parse_list, list);
	for (size_t index = 0; index < json_array_size(value); index++)
		if (read_value(reading, json_array_get(value, index),
			       dotted_key_at(key, index).text, parse_list, list))
			return -1;
	return 0;
}

static int parse_version(const char *text, void *result, struct error *error)
{
	(void)result;
	return strcmp(text, "1") == 0
		       ? 0
		       : error_set(error, "this spanbpf reads version 1; upgrade it");
}

static int parse_recursion(const char *text, void *result, struct error *error)
{
	bool is_recursive;

	if (parse_yes_or_no(text, &is_recursive, error))
		return -1;
	*(enum recursion *)result = is_recursive ? RECURSION_ALWAYS : RECURSION_NEVER;
	return 0;
}

static int read_span_key(struct reading *reading, const char *key, const json_t *value,
			 const char *dotted)
{
	struct probe_rule *rule = &reading->choice->rules[reading->choice->rule_count - 1];

	if (strcmp(key, "usdt") == 0 || strcmp(key, "func") == 0)
		return 0;
	if (strcmp(key, "as") == 0)
		return read_value(reading, value, dotted, parse_as, reading->choice);
	if (strcmp(key, "recursive") == 0 && rule->is_pair)
		return read_value(reading, value, dotted, parse_recursion, &rule->recursion);
	if (strcmp(key, "enable") == 0 && rule->is_pair)
		return read_value(reading, value, dotted, parse_text, &rule->enabled);
	if (strcmp(key, "outermost") == 0 && rule->is_pair)
		return read_value(reading, value, dotted, parse_yes_or_no, &rule->is_outermost);
	return origins_refuse(
		&reading->origins, reading->error,
		"a span has no such key; use usdt or func, and as; and with usdt, recursive, outermost or enable",
		"%s", dotted);
}

static int read_span(struct reading *reading, json_t *span, const char *dotted)
{
	const json_t *pair = json_object_get(span, "usdt"),
		     *function = json_object_get(span, "func");
	const char *key;
	json_t *value;

	if (!pair == !function)
		return origins_refuse(&reading->origins, reading->error,
				      "a span has either usdt or func; give one of them", "%s",
				      dotted);
	if (read_value(reading, pair ? pair : function,
		       dotted_key_in(dotted, pair ? "usdt" : "func").text,
		       pair ? parse_usdt : parse_func, reading->choice))
		return -1;
	json_object_foreach(span, key, value)
		if (read_span_key(reading, key, value, dotted_key_in(dotted, key).text))
			return -1;
	reading->choice->rules[reading->choice->rule_count - 1].is_optional = true;
	return 0;
}

static int read_key(struct reading *reading, const char *key, json_t *value)
{
	struct probe_choice *choice = reading->choice;

	if (strcmp(key, "version") == 0)
		return read_value(reading, value, key, parse_version, NULL);
	if (strcmp(key, "follow_forks") == 0)
		return read_value(reading, value, key, parse_yes_or_no, &choice->follows_forks);
	if (strcmp(key, "budget") == 0)
		return read_value(reading, value, key, parse_budget, choice);
	if (strcmp(key, "exclude") == 0 || strcmp(key, "idle") == 0)
		return read_list(reading, value, key,
				 key[0] == 'e' ? &choice->excluded : &choice->idle);
	if (strcmp(key, "spans") != 0)
		return origins_refuse(
			&reading->origins, reading->error,
			"a preset has no such key; use version, spans, follow_forks, exclude, idle or budget",
			"%s", key);
	for (size_t index = 0; index < json_array_size(value); index++)
		if (read_span(reading, json_array_get(value, index),
			      dotted_key_at(key, index).text))
			return -1;
	return 0;
}

static int read_preset(struct reading *reading, json_t *tree)
{
	const char *key;
	json_t *value;

	json_object_foreach(tree, key, value)
		if (read_key(reading, key, value))
			return -1;
	return json_array_size(json_object_get(tree, "spans"))
		       ? 0
		       : origins_refuse(
				 &reading->origins, reading->error,
				 "the preset has no spans; list them under `spans`, each with usdt or func",
				 "spans");
}

static const char *built_in(const char *name)
{
	if (strcmp(name, "postgresql") == 0)
		return preset_postgresql;
	if (strcmp(name, "python") == 0)
		return preset_python;
	return strcmp(name, "redis") == 0 ? preset_redis : NULL;
}

int parse_preset(const char *text, void *result, struct error *error)
{
	struct reading reading = { result, { .path = text }, error };
	json_t *tree;
	int status;

	if (!built_in(text) && !strpbrk(text, "/.") && access(text, F_OK) != 0)
		return error_set(
			error,
			"there is no preset '%.200s'; choose postgresql, python or redis, or name a file",
			text);
	reading.origins.by_key = json_object();
	tree = built_in(text) ? yaml_tree_from_text(built_in(text), error)
			      : yaml_tree_from_file(&reading.origins, error);
	status = tree ? read_preset(&reading, tree) : -1;
	json_decref(tree);
	json_decref(reading.origins.by_key);
	return status;
}
