/* SPDX-License-Identifier: MIT */
#include "profile/normalize.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define SUGGESTIONS 3
#define SPELLING_BYTES 200

enum match {
	MATCH_NONE,
	MATCH_ENDING,
	MATCH_WHOLE
};

/* Compares from the end, where the path's own name says how much text to take. */
static enum match match_path(const struct profile *profile, uint32_t index, const char *text,
			     char separator)
{
	size_t rest = strlen(text);

	for (;;) {
		const struct path *path = &profile->paths[index];
		size_t length = strlen(path->name);

		if (length > rest || memcmp(text + rest - length, path->name, length) != 0)
			return MATCH_NONE;
		rest -= length;
		index = path->parent;
		if (rest == 0)
			return index ? MATCH_ENDING : MATCH_WHOLE;
		if (!index || text[--rest] != separator)
			return MATCH_NONE;
	}
}

/* The end of the path, as much as fits. */
static const char *spell(const struct profile *profile, uint32_t index, char separator,
			 char buffer[SPELLING_BYTES])
{
	char *first = buffer + SPELLING_BYTES - 1;

	*first = '\0';
	for (; index; index = profile->paths[index].parent) {
		size_t length = strlen(profile->paths[index].name);

		if (length + 4 > (size_t)(first - buffer))
			return memcpy(first - 3, "...", 3);
		first = memcpy(first - length, profile->paths[index].name, length);
		if (profile->paths[index].parent)
			*--first = separator;
	}
	return first;
}

static const char *list_paths(const struct profile *profile, const uint32_t indexes[SUGGESTIONS],
			      char separator, char list[SUGGESTIONS * (SPELLING_BYTES + 8)])
{
	char *end = list;
	char buffer[SPELLING_BYTES];

	*end = '\0';
	for (size_t place = 0; place < SUGGESTIONS && indexes[place]; place++)
		end += snprintf(end, SPELLING_BYTES + 8, "%s'%s'", place ? " or " : "",
				spell(profile, indexes[place], separator, buffer));
	return list;
}

static int suggest(const struct profile *profile, const char *unit, struct error *error)
{
	uint32_t nearest[SUGGESTIONS + 1] = { 0 };
	size_t distances[SUGGESTIONS + 1] = { 0 };
	char list[SUGGESTIONS * (SPELLING_BYTES + 8)];
	char buffer[SPELLING_BYTES];

	for (uint32_t index = 1; index < profile->path_count; index++) {
		size_t by_name = text_distance(unit, profile->paths[index].name);
		size_t by_path = text_distance(unit, spell(profile, index, '.', buffer));
		size_t distance = by_name < by_path ? by_name : by_path;
		size_t place = SUGGESTIONS;

		for (; place > 0 && (!nearest[place - 1] || distances[place - 1] > distance);
		     place--) {
			nearest[place] = nearest[place - 1];
			distances[place] = distances[place - 1];
		}
		nearest[place] = index;
		distances[place] = distance;
	}
	if (!nearest[0])
		return error_set(
			error, "no span is at '%s', for the profile is empty; give a number", unit);
	return error_set(error, "no span is at '%s'; did you mean %s?", unit,
			 list_paths(profile, nearest, '.', list));
}

/* Returns how many paths match best, and the first few of them. */
static size_t find_matches(const struct profile *profile, const char *unit,
			   uint32_t found[SUGGESTIONS])
{
	enum match best = MATCH_ENDING;
	size_t count = 0;

	for (uint32_t index = 1; index < profile->path_count; index++) {
		enum match dotted = match_path(profile, index, unit, '.');
		enum match folded = match_path(profile, index, unit, ';');
		enum match match = dotted > folded ? dotted : folded;

		if (match > best) {
			best = match;
			count = 0;
			memset(found, 0, SUGGESTIONS * sizeof(*found));
		}
		if (match == best && count++ < SUGGESTIONS)
			found[count - 1] = index;
	}
	return count;
}

int normalize_divisor(const struct profile *profile, const char *unit, quantity *divisor,
		      struct error *error)
{
	uint32_t found[SUGGESTIONS] = { 0 };
	char list[SUGGESTIONS * (SPELLING_BYTES + 8)];
	char *end;
	size_t count;

	*divisor = strtold(unit, &end);
	if (end != unit && !*end && strspn(unit, "0123456789.eE+-") == strlen(unit)) {
		if (!(*divisor >= 1e-9L && *divisor <= 1e19L))
			return error_set(
				error,
				"cannot divide by %s; give a number above 0, or a span's path",
				unit);
		return 0;
	}
	count = find_matches(profile, unit, found);
	if (count == 0)
		return suggest(profile, unit, error);
	if (count > 1)
		return error_set(error, "'%s' could be any of %zu paths; say which, as in %s", unit,
				 count, list_paths(profile, found, ';', list));
	*divisor = profile->paths[found[0]].values[METRIC_COUNT];
	if (*divisor <= 0)
		return error_set(
			error,
			"no call of '%s' ended in this profile; choose a span that has calls, or give a number",
			unit);
	return 0;
}
