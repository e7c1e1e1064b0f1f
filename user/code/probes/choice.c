/* SPDX-License-Identifier: MIT */
#include "code/probes/choice.h"

#include "base/text.h"
#include "code/files/demangle.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SUGGESTIONS 3

/* Returns what follows the first colon that is not part of a C++ "::". */
static const char *glob_of(const char *pattern)
{
	for (const char *colon = strchr(pattern, ':'); colon; colon = strchr(colon + 2, ':'))
		if (colon[1] != ':')
			return colon + 1;
	return pattern;
}

/* "c", "libc", "libc.so.6", "/lib/libc.so.6" and "libc*" all mean libc. */
static bool names_file(const char *pattern, const char *path)
{
	static const char *const forms[] = { "%.*s", "%.*s[.-]*", "lib%.*s[.-]*" };
	const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
	int length = (int)(glob_of(pattern) - pattern) - 1;
	const char *start = length > 0 ? memrchr(pattern, '/', (size_t)length) : NULL;
	char glob[512];

	/* The path that was given may be a link to the one that is loaded. */
	start = start ? start + 1 : pattern;
	for (size_t form = 0; length > 0 && form < ARRAY_LENGTH(forms); form++) {
		snprintf(glob, sizeof(glob), forms[form], length - (int)(start - pattern), start);
		if (fnmatch(glob, name, 0) == 0)
			return true;
	}
	return length <= 0;
}

static bool is_function(const struct symbol *symbol)
{
	return !symbol->is_runtime && !symbol_is_cold_part(symbol) && !symbol->is_indirect;
}

static bool has_match(const struct symbols *symbols, const char *glob)
{
	for (size_t index = 0; symbols && index < symbols->count; index++)
		if (is_function(&symbols->items[index]) &&
		    demangle_matches(glob, symbols->items[index].raw))
			return true;
	return false;
}

bool choice_is_indirect(const char *pattern, const struct choice_file *file, struct error *why)
{
	for (size_t index = 0; file->symbols && index < file->symbols->count; index++) {
		const struct symbol *symbol = &file->symbols->items[index];
		int length = (int)strcspn(symbol->raw, "@");

		if (!symbol->is_indirect || !demangle_matches(glob_of(pattern), symbol->raw))
			continue;
		error_format(
			why,
			"%.*s in %.300s is an indirect function (ifunc), for which the dynamic linker picks one of several versions; install the file's debug symbols, and probe those, as in --func '%.*s*%.*s_*'",
			length, symbol->raw, file->path, (int)(glob_of(pattern) - pattern), pattern,
			length, symbol->raw);
		return true;
	}
	return false;
}

bool choice_may_search(const char *pattern, const char *path, bool is_executable,
		       const struct symbols *executable)
{
	if (glob_of(pattern) != pattern)
		return names_file(pattern, path);
	return is_executable || (!strchr("*?[", pattern[0]) && !has_match(executable, pattern));
}

static bool any_matches(const struct text_list *patterns, const char *path, const char *symbol)
{
	for (size_t index = 0; index < patterns->count; index++)
		if (names_file(patterns->items[index], path) &&
		    demangle_matches(glob_of(patterns->items[index]), symbol))
			return true;
	return false;
}

bool choice_probes(const struct probe_choice *choice, const char *pattern,
		   const struct choice_file *file, const struct symbol *symbol)
{
	if (!is_function(symbol) || !demangle_matches(glob_of(pattern), symbol->raw))
		return false;
	symbols_for_each_alias(alias, file->symbols, symbol)
		if (any_matches(&choice->excluded, file->path, alias->raw))
			return false;
	return true;
}

bool choice_shows(const struct probe_choice *choice, const char *path, const char *symbol)
{
	return (!choice->included.count || any_matches(&choice->included, path, symbol)) &&
	       !any_matches(&choice->excluded, path, symbol);
}

struct suggestions {
	char *names[SUGGESTIONS + 1];
	size_t distances[SUGGESTIONS + 1];
};

static void consider(struct suggestions *best, const char *glob, const char *symbol)
{
	char *name = demangle_short(symbol), *last = name ? strrchr(name, ':') : NULL;
	size_t distance =
		name ? text_distance(glob, last && !strchr(glob, ':') ? last + 1 : name) : 0;
	size_t position = SUGGESTIONS;

	for (size_t index = 0; name && index < SUGGESTIONS && best->names[index]; index++) {
		if (strcmp(best->names[index], name) == 0) {
			free(name);
			return;
		}
	}
	for (; name && position > 0 &&
	       (!best->names[position - 1] || best->distances[position - 1] > distance);
	     position--) {
		best->names[position] = best->names[position - 1];
		best->distances[position] = best->distances[position - 1];
	}
	if (position < SUGGESTIONS)
		free(best->names[SUGGESTIONS]);
	else
		free(name);
	best->names[position] = position < SUGGESTIONS ? name : NULL;
	best->distances[position] = distance;
}

static int suggest(const char *pattern, const struct choice_file *files, size_t count,
		   struct error *error)
{
	struct suggestions best = { 0 };
	char list[512] = "";

	for (const struct choice_file *file = files; file < files + count; file++)
		for (size_t index = 0; file->symbols && names_file(pattern, file->path) &&
				       index < file->symbols->count;
		     index++)
			if (is_function(&file->symbols->items[index]))
				consider(&best, glob_of(pattern), file->symbols->items[index].raw);
	for (size_t index = 0; index < SUGGESTIONS && best.names[index]; index++) {
		snprintf(list + strlen(list), sizeof(list) - strlen(list), "%s'%.150s'",
			 index ? " or " : "", best.names[index]);
		free(best.names[index]);
	}
	return error_set(
		error,
		"no function matches '%s'; did you mean %s? One that was inlined everywhere cannot be probed",
		pattern, list);
}

int choice_explain(const struct probe_choice *choice, const char *pattern,
		   const struct choice_file *files, size_t count, struct error *error)
{
	const struct choice_file *named = NULL;

	for (const struct choice_file *file = files; file < files + count; file++) {
		if (!names_file(pattern, file->path))
			continue;
		named = named ? named : file;
		if (choice_is_indirect(pattern, file, error))
			return -1;
		if (choice->excluded.count && has_match(file->symbols, glob_of(pattern)))
			return error_set(
				error,
				"--exclude leaves none of the functions that match '%s'; exclude fewer",
				pattern);
	}
	if (!named)
		return error_set(
			error,
			"no library that is loaded matches '%s'; /proc/PID/maps lists those that are",
			pattern);
	if (!named->symbols ||
	    (named->symbols->is_stripped && (named->is_executable || !named->symbols->count)))
		return error_set(
			error,
			"no function matches '%s', and %s is stripped; install its debug symbols, or use a build that has them",
			pattern, named->path);
	return suggest(pattern, files, count, error);
}
