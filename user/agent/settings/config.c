/* SPDX-License-Identifier: MIT */
#include "agent/settings/config.h"

#include "agent/settings/fields.h"
#include "base/text.h"

#include <limits.h>
#include <stdarg.h>
#include <string.h>

struct place {
	char text[256];
};

static struct place place_in(const char *outer, const char *key)
{
	struct place place;

	snprintf(place.text, sizeof(place.text), "%.127s%s%.127s", outer, outer[0] ? "." : "", key);
	return place;
}

static struct place place_at(const char *list, size_t index)
{
	char key[24];

	snprintf(key, sizeof(key), "%zu", index);
	return place_in(list, key);
}

static const json_t *origin_of(const struct config *config, const char *text)
{
	struct place place = place_in("", text);
	const json_t *origin;

	while (!(origin = setting(config->origins, place.text)) && strrchr(place.text, '.'))
		*strrchr(place.text, '.') = '\0';
	return origin;
}

int config_blame(struct config *config, struct error *error, const char *format, ...)
{
	struct place place;
	const json_t *origin;
	va_list arguments;
	char *key;

	va_start(arguments, format);
	vsnprintf(place.text, sizeof(place.text), format, arguments);
	va_end(arguments);
	origin = origin_of(config, place.text);
	config->blames_flag = json_is_string(origin) || !config->path;
	while ((key = strrchr(place.text, '.')) && !key[1 + strspn(key + 1, "0123456789")])
		*key = '\0';
	if (json_is_string(origin))
		return error_prefix(error, "%s", json_string_value(origin));
	if (origin)
		return error_prefix(error, "%s: line %lld: %s", config->path,
				    json_integer_value(origin), key ? key + 1 : place.text);
	return config->path ? error_prefix(error, "%s", config->path) : -1;
}

static json_t *refuse(struct config *config, const char *place, const char *why,
		      struct error *error)
{
	error_format(error, "%s", why);
	config_blame(config, error, "%s", place);
	return NULL;
}

static json_t *convert_one(struct config *config, const struct value_kind *kind, const json_t *raw,
			   const char *place, struct error *error)
{
	const char *text = json_is_null(raw) ? "" : json_string_value(raw);
	const char *slash = config->path ? strrchr(config->path, '/') : NULL;
	char path[PATH_MAX];
	json_t *value;

	if (!text)
		return refuse(
			config, place,
			"it takes one value; write KEY: VALUE, and quote a text that has brackets",
			error);
	if (kind->is_path && slash && text[0] && text[0] != '/' &&
	    json_is_integer(origin_of(config, place))) {
		snprintf(path, sizeof(path), "%.*s/%s", (int)(slash - config->path), config->path,
			 text);
		text = path;
	}
	value = (text[0] ? kind : &kind_text)->read(text, error);
	if (!value)
		config_blame(config, error, "%s", place);
	return value;
}

static json_t *convert_map(struct config *config, const struct field *field, json_t *raw,
			   const char *place, struct error *error)
{
	json_t *map, *item;
	const char *key;

	if (!json_is_object(raw) && !json_is_null(raw))
		return refuse(config, place, "it takes pairs; write NAME: VALUE under it", error);
	map = json_object();
	json_object_foreach(raw, key, item) {
		if (json_object_set_new(map, key,
					convert_one(config, field->kind, item,
						    place_in(place, key).text, error))) {
			json_decref(map);
			return NULL;
		}
	}
	return map;
}

static const struct field *find_field(const struct field *fields, const char *key)
{
	for (; fields->key; fields++)
		if (strcmp(fields->key, key) == 0)
			return fields;
	return NULL;
}

static json_t *refuse_key(struct config *config, const struct field *fields, const char *key,
			  const char *place, struct error *error)
{
	const struct field *nearest = fields;

	for (; fields->key; fields++)
		if (text_distance(key, fields->key) < text_distance(key, nearest->key))
			nearest = fields;
	if (text_distance(key, nearest->key) <= 2)
		error_format(error, "there is no such setting here; did you mean '%s'?",
			     nearest->key);
	else
		error_format(
			error,
			"there is no such setting here; check its name and its indent against docs/agent.md");
	config_blame(config, error, "%s", place);
	return NULL;
}

/* Takes over `raw`, and gives a map in its place if it is a section's short form. */
static json_t *spell_out(json_t *raw, const struct field *members)
{
	if (json_is_string(raw))
		return json_pack("{so}", members[0].key, raw);
	return !raw || json_is_null(raw) ? json_object() : raw;
}

static json_t *convert(struct config *config, const struct field *field, json_t *raw,
		       const char *place, struct error *error);

/* NOLINTBEGIN(misc-no-recursion): no deeper than the schema */
static int convert_member(struct config *config, json_t *section, const struct field *fields,
			  const char *key, json_t *raw, const char *outer, struct error *error)
{
	const struct field *field = find_field(fields, key);
	struct place place = place_in(outer, key);
	json_t *value = field ? convert(config, field, raw, place.text, error)
			      : refuse_key(config, fields, key, place.text, error);
	const char *kept = field && field->kept_as ? field->kept_as : key;

	if (value && setting(section, kept)) {
		json_decref(value);
		value = refuse(config, place.text, "that is given in two ways; keep one", error);
	}
	json_object_set(config->origins, place_in(outer, kept).text,
			(json_t *)origin_of(config, place.text));
	return json_object_set_new(section, kept, value);
}

static json_t *convert_section(struct config *config, const struct field *fields, json_t *raw,
			       const char *place, struct error *error)
{
	json_t *map = spell_out(json_incref(raw), fields), *section = json_object(), *item;
	int result = json_is_object(map)
			     ? 0
			     : !refuse(config, place,
				       "it takes settings, not a list; write KEY: VALUE under it",
				       error);
	const char *key;

	json_object_foreach(map, key, item)
		result = result || convert_member(config, section, fields, key, item, place, error);
	for (; result == 0 && fields->key; fields++)
		if (fields->fallback && !setting(section, fields->key))
			result = json_object_set_new(section, fields->key,
						     fields->kind->read(fields->fallback, error));
	json_decref(map);
	if (result)
		json_decref(section);
	return result ? NULL : section;
}

/* One item may stand for a list of it. */
static json_t *convert_list(struct config *config, const struct field *field, json_t *raw,
			    const char *place, struct error *error)
{
	size_t count = json_is_array(raw) ? json_array_size(raw) : !json_is_null(raw);
	json_t *list = json_array();

	for (size_t index = 0; index < count; index++) {
		struct place inner =
			json_is_array(raw) ? place_at(place, index) : place_in("", place);
		json_t *item = json_is_array(raw) ? json_array_get(raw, index) : raw;

		if (json_array_append_new(list, field->members
							? convert_section(config, field->members,
									  item, inner.text, error)
							: convert_one(config, field->kind, item,
								      inner.text, error))) {
			json_decref(list);
			return NULL;
		}
	}
	return list;
}

static json_t *convert(struct config *config, const struct field *field, json_t *raw,
		       const char *place, struct error *error)
{
	switch (field->shape) {
	case SHAPE_ONE:
		return convert_one(config, field->kind, raw, place, error);
	case SHAPE_MAP:
		return convert_map(config, field, raw, place, error);
	case SHAPE_SECTION:
		return convert_section(config, field->members, raw, place, error);
	default:
		return convert_list(config, field, raw, place, error);
	}
}
/* NOLINTEND(misc-no-recursion) */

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

/* `rest` of the key names the one member of a new section; without it, the value is YAML. */
static json_t *flag_item(const struct field *field, const char *rest, const char *value,
			 struct error *error)
{
	char braced[1024];
	json_t *item;

	if (field->members && !rest[0]) {
		snprintf(braced, sizeof(braced), value[0] == '{' ? "%s" : "{%s}", value);
		return config_read_text(braced, error);
	}
	item = flag_text(value, error);
	return item && field->members ? json_pack("{so}", rest + 1, item) : item;
}

static json_t *origin_for(const struct flag *flag)
{
	return flag->name ? json_sprintf("--%s", flag->name) : json_string("the URL");
}

static int apply_flag(struct config *config, json_t *raw, const struct field *fields,
		      const struct flag *flag, struct error *error)
{
	struct place place = { "" };

	for (const char *rest = flag->key; json_is_object(raw); rest++) {
		size_t length = strcspn(rest, ".[{");
		const struct field *field;
		char key[32];
		json_t *old;

		snprintf(key, sizeof(key), "%.*s", (int)length, rest);
		rest += length;
		field = find_field(fields, key);
		place = place_in(place.text, key);
		old = json_incref(setting(raw, key));
		if (!old || field->shape == SHAPE_ONE)
			json_object_set_new(config->origins, place.text, origin_for(flag));
		if (field->shape == SHAPE_ONE) {
			json_decref(old);
			return json_object_set_new(
				raw, key, flag_text(flag->value ? flag->value : "true", error));
		}
		if (*rest == '[') {
			old = json_is_array(old)	  ? old
			      : !old || json_is_null(old) ? json_array()
							  : json_pack("[o]", old);
			json_object_set_new(raw, key, old);
			json_object_set_new(config->origins,
					    place_at(place.text, json_array_size(old)).text,
					    origin_for(flag));
			return json_array_append_new(
				old, flag_item(field, rest + 2, flag->value, error));
		}
		old = field->members		  ? spell_out(old, field->members)
		      : !old || json_is_null(old) ? json_object()
						  : old;
		json_object_set_new(raw, key, old);
		if (*rest == '{')
			return json_is_object(old) ? add_pair(old, flag->value, rest[1], error) : 0;
		raw = old;
		fields = field->members;
	}
	/* The file has something else there, which converting will refuse. */
	return 0;
}

static int load(struct config *config, const struct field *fields, const struct flag_list *flags,
		struct error *error)
{
	json_t *raw;
	int result = 0;

	config->origins = json_object();
	raw = config->path ? config_read_file(config, error) : json_object();
	if (!raw)
		return -1;
	if (json_is_null(raw))
		raw = json_object();
	if (!json_is_object(raw))
		result = error_set(
			error,
			"%s: line 1: it holds no settings; write KEY: VALUE, as in docs/agent.md",
			config->path);
	for (size_t index = 0; result == 0 && index < flags->count; index++) {
		config->blames_flag = apply_flag(config, raw, fields, &flags->items[index], error);
		if (config->blames_flag && flags->items[index].name)
			error_format_prefix(error, "--%s", flags->items[index].name);
		result = config->blames_flag;
	}
	config->settings = result ? NULL : convert_section(config, fields, raw, "", error);
	json_decref(raw);
	return config->settings ? 0 : -1;
}

json_t *config_defaults(const char *section)
{
	struct config none = { 0 };
	struct error ignored;

	return convert_section(&none, find_field(agent_fields, section)->members, NULL, "",
			       &ignored);
}

int config_load(struct config *config, const char *path, const struct flag_list *flags,
		const json_t *previous, struct error *error)
{
	*config = (struct config){ .path = path };
	return load(config, agent_fields, flags, error) ? -1
							: config_check(config, previous, error);
}

int config_load_fetch(struct config *config, const struct flag_list *flags, struct error *error)
{
	*config = (struct config){ 0 };
	if (load(config, fetch_fields, flags, error))
		return -1;
	return config_check_client(config, setting(config->settings, "fetch"), "fetch", "SPANBPF",
				   error);
}

void config_release(struct config *config)
{
	json_decref(config->settings);
	json_decref(config->origins);
	*config = (struct config){ 0 };
}
