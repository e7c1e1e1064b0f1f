/* SPDX-License-Identifier: MIT */
#include "parse/origins.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct dotted_key dotted_key_in(const char *outer, const char *key)
{
	struct dotted_key dotted;

	snprintf(dotted.text, sizeof(dotted.text), "%.127s%s%.127s", outer, outer[0] ? "." : "",
		 key);
	return dotted;
}

struct dotted_key dotted_key_at(const char *list, size_t index)
{
	char key[24];

	snprintf(key, sizeof(key), "%zu", index);
	return dotted_key_in(list, key);
}

const json_t *origins_find(const struct origins *origins, const char *text)
{
	struct dotted_key dotted = dotted_key_in("", text);
	const json_t *origin;

	while (!(origin = json_object_get(origins->by_key, dotted.text)) &&
	       strrchr(dotted.text, '.'))
		*strrchr(dotted.text, '.') = '\0';
	return origin;
}

int origins_blame(struct origins *origins, struct error *error, const char *format, ...)
{
	struct dotted_key dotted;
	const json_t *origin;
	va_list arguments;
	char *key;

	va_start(arguments, format);
	vsnprintf(dotted.text, sizeof(dotted.text), format, arguments);
	va_end(arguments);
	origin = origins_find(origins, dotted.text);
	origins->blames_flag = json_is_string(origin) || !origins->path;
	while ((key = strrchr(dotted.text, '.')) && !key[1 + strspn(key + 1, "0123456789")])
		*key = '\0';
	if (json_is_string(origin))
		return error_prefix(error, "%s", json_string_value(origin));
	if (origin)
		return error_prefix(error, "%s: line %lld: %s", origins->path,
				    json_integer_value(origin), key ? key + 1 : dotted.text);
	return origins->path ? error_prefix(error, "%s", origins->path) : -1;
}
