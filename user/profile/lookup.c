/* SPDX-License-Identifier: MIT */
#include "profile/lookup.h"

#include "base/text.h"

#include <string.h>

#define SUGGESTIONS 3
#define SPELLING_BYTES (sizeof(struct path_text))

/* Compares backwards, one name at a time, so that a separator inside a name does no harm. */
static enum match match_with(const struct profile *profile, uint32_t index, const char *text,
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

enum match lookup_match(const struct profile *profile, uint32_t index, const char *text)
{
	enum match dotted = match_with(profile, index, text, '.');
	enum match folded = match_with(profile, index, text, ';');

	return dotted > folded ? dotted : folded;
}

/*
 * Fills the buffer backwards with as many of the path's last names as fit. Returns the text's
 * start.
 */
static const char *spell_with(const struct profile *profile, uint32_t index, const char *separator,
			      bool titles, char buffer[SPELLING_BYTES])
{
	char *first = buffer + SPELLING_BYTES - 1;
	size_t gap = strlen(separator);

	*first = '\0';
	for (; index; index = profile->paths[index].parent) {
		const char *name =
			titles ? profile->paths[index].title : profile->paths[index].name;
		size_t length = strlen(name);

		if (length + gap + 3 > (size_t)(first - buffer) && !*first) {
			snprintf(buffer, SPELLING_BYTES, "%.*s...", (int)SPELLING_BYTES - 4, name);
			return buffer;
		}
		if (length + gap + 3 > (size_t)(first - buffer))
			return memcpy(first - 3, "...", 3);
		first = memcpy(first - length, name, length);
		if (profile->paths[index].parent)
			first = memcpy(first - gap, separator, gap);
	}
	return first;
}

static const char *spell(const struct profile *profile, uint32_t index, char separator,
			 char buffer[SPELLING_BYTES])
{
	return spell_with(profile, index, (char[]){ separator, '\0' }, false, buffer);
}

static const char *list_paths(const struct profile *profile, const uint32_t indexes[SUGGESTIONS],
			      char separator, char list[SUGGESTIONS * (SPELLING_BYTES + 8)])
{
	char *end = list;
	char buffer[SPELLING_BYTES];

	*end = '\0';
	for (size_t rank = 0; rank < SUGGESTIONS && indexes[rank]; rank++)
		end += snprintf(end, SPELLING_BYTES + 8, "%s'%s'", rank ? " or " : "",
				spell(profile, indexes[rank], separator, buffer));
	return list;
}

int lookup_suggest(const struct profile *profile, const char *text, struct error *error)
{
	uint32_t nearest[SUGGESTIONS + 1] = { 0 };
	size_t distances[SUGGESTIONS + 1] = { 0 };
	char list[SUGGESTIONS * (SPELLING_BYTES + 8)];
	char buffer[SPELLING_BYTES];

	for (uint32_t index = 1; index < profile->path_count; index++) {
		size_t by_name = text_distance(text, profile->paths[index].name);
		size_t by_path = text_distance(text, spell(profile, index, '.', buffer));
		size_t distance = by_name < by_path ? by_name : by_path;
		size_t rank = SUGGESTIONS;

		for (; rank > 0 && (!nearest[rank - 1] || distances[rank - 1] > distance); rank--) {
			nearest[rank] = nearest[rank - 1];
			distances[rank] = distances[rank - 1];
		}
		nearest[rank] = index;
		distances[rank] = distance;
	}
	if (!nearest[0])
		return error_set(
			error,
			"no span is at '%s', for the profile is empty; check the input and the time range",
			text);
	return error_set(error, "no span is at '%s'; did you mean %s?", text,
			 list_paths(profile, nearest, '.', list));
}

static bool is_found(const struct profile *profile, uint32_t index,
		     const uint32_t found[SUGGESTIONS])
{
	for (size_t rank = 0; rank < SUGGESTIONS && found[rank]; rank++)
		if (profile_same_but_for_labels(profile, index, found[rank]))
			return true;
	return false;
}

/* Returns the number of paths that match best, and stores the first few in `found`. */
static size_t find_matches(const struct profile *profile, const char *text,
			   uint32_t found[SUGGESTIONS])
{
	enum match best = MATCH_ENDING;
	size_t count = 0;

	for (uint32_t index = 1; index < profile->path_count; index++) {
		enum match match = lookup_match(profile, index, text);

		if (match > best) {
			best = match;
			count = 0;
			memset(found, 0, SUGGESTIONS * sizeof(*found));
		}
		if (match == best && !is_found(profile, index, found) && count++ < SUGGESTIONS)
			found[count - 1] = index;
	}
	return count;
}

uint32_t lookup_one(const struct profile *profile, const char *text, struct error *error)
{
	uint32_t found[SUGGESTIONS] = { 0 };
	char list[SUGGESTIONS * (SPELLING_BYTES + 8)];
	size_t count = find_matches(profile, text, found);

	if (count == 0)
		lookup_suggest(profile, text, error);
	if (count > 1)
		error_format(error, "'%s' could be any of %zu paths; say which, as in %s", text,
			     count, list_paths(profile, found, ';', list));
	return count == 1 ? found[0] : 0;
}

struct path_text lookup_spell(const struct profile *profile, uint32_t index)
{
	struct path_text result;
	const char *text = spell(profile, index, '.', result.text);

	memmove(result.text, text, strlen(text) + 1);
	return result;
}

struct path_text lookup_title(const struct profile *profile, uint32_t index)
{
	struct path_text result;
	const char *text = spell_with(profile, index, " > ", true, result.text);

	memmove(result.text, text, strlen(text) + 1);
	return result;
}

/* If the key's next part is the title, returns the end of that part; or else NULL. */
static const char *skip_title(const char *key, const char *title)
{
	for (; *key && *key != ';'; key++, title++) {
		key += *key == '\\' && key[1];
		if (*key != *title)
			return NULL;
	}
	return *title ? NULL : key;
}

uint32_t lookup_key(const struct profile *profile, const char *key)
{
	for (uint32_t index = profile->paths[0].first_child; index;) {
		const char *rest = skip_title(key, profile->paths[index].title);

		if (rest && !*rest)
			return index;
		key = rest ? rest + 1 : key;
		index = rest ? profile->paths[index].first_child
			     : profile->paths[index].next_sibling;
	}
	return 0;
}
