/* SPDX-License-Identifier: MIT */
#include "code/demangle.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The demangler recurses, and a name is untrusted. */
#define MANGLED_BYTES_MAX 4096

/* NOLINTNEXTLINE(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): libstdc++'s */
char *__cxa_demangle(const char *symbol, char *buffer, size_t *bytes, int *status);

static bool is_mangled(const char *symbol)
{
	return strncmp(symbol, "_Z", 2) == 0 && strlen(symbol) < MANGLED_BYTES_MAX;
}

static void drop_abi_tags(char *text)
{
	char *tag, *end;

	while ((tag = strstr(text, "[abi:")) && (end = strchr(tag, ']')))
		memmove(tag, end + 1, strlen(end + 1) + 1);
}

char *demangle_whole(const char *symbol)
{
	char *bare = strndup(symbol, strcspn(symbol, is_mangled(symbol) ? ".@" : "@"));
	char *whole = bare && is_mangled(bare) ? __cxa_demangle(bare, NULL, NULL, NULL) : NULL;

	if (!whole)
		return bare;
	free(bare);
	drop_abi_tags(whole);
	return whole;
}

/* Steps back from `end` to the first of `stops` that is outside all brackets; or to NULL. */
static char *step_back(char *text, char *end, const char *stops)
{
	int depth = 0;

	while (end-- > text) {
		depth += (strchr(")>}]", *end) != NULL) - (strchr("(<{[", *end) != NULL);
		if (depth <= 0 && strchr(stops, *end))
			return end;
	}
	return NULL;
}

static void drop_parameters(char *whole)
{
	char *end = strrchr(whole, ')');
	int depth = 0;

	for (; end && end > whole; end--) {
		depth += (*end == ')') - (*end == '(');
		if (depth == 0) {
			*end = '\0';
			return;
		}
	}
}

/* Only a template has one. An operator's own name may hold brackets and blanks. */
static void drop_return_type(char *name)
{
	char *end = name + strlen(name), *operator_name = strstr(name, "operator"), *blank;

	if (end == name || end[-1] != '>' || strstr(name, "thunk to "))
		return;
	blank = step_back(name, operator_name ? operator_name : end, " ");
	if (blank)
		memmove(name, blank + 1, strlen(blank + 1) + 1);
}

char *demangle_short(const char *symbol)
{
	const char *suffix = symbol + strcspn(symbol, ".@");
	char *name = demangle_whole(symbol), *longer;

	if (!name || !is_mangled(symbol))
		return name;
	drop_parameters(name);
	drop_return_type(name);
	if (asprintf(&longer, "%s%.*s", name, (int)strcspn(suffix, "@"), suffix) < 0)
		longer = NULL;
	free(name);
	return longer;
}

static void drop_templates(char *name)
{
	char *operator_name = strstr(name, "operator"), *out = name;
	int depth = 0;

	for (const char *next = name; *next; next++) {
		bool counts = !operator_name || next < operator_name || depth;

		depth += counts && *next == '<';
		if (!depth)
			*out++ = *next;
		depth -= counts && depth && *next == '>';
	}
	*out = '\0';
}

/* People leave out leading namespaces. */
static bool matches_ending(const char *glob, char *name)
{
	for (char *start = name + strlen(name); start; start = start > name ? start - 2 : NULL) {
		char *colon = step_back(name, start, ":");

		start = colon && colon > name && colon[-1] == ':' ? colon + 1 : name;
		if (strcmp(glob, start) == 0 || fnmatch(glob, start, 0) == 0)
			return true;
	}
	return false;
}

static void drop_blanks(char *text)
{
	char *out = text;

	for (; *text; text++)
		if (*text != ' ')
			*out++ = *text;
	*out = '\0';
}

static bool matches_parameters(const char *glob, const char *symbol)
{
	char *whole = demangle_whole(symbol), *pattern = strdup(glob);
	char *end = whole ? strrchr(whole, ')') : NULL;
	bool matches = false;

	if (whole && pattern) {
		if (end && glob[strlen(glob) - 1] == ')')
			end[1] = '\0';
		drop_blanks(whole);
		drop_blanks(pattern);
		matches = matches_ending(pattern, whole);
	}
	free(whole);
	free(pattern);
	return matches;
}

bool demangle_matches(const char *glob, const char *symbol)
{
	char *name = demangle_short(symbol);
	bool matches = name && (fnmatch(glob, name, 0) == 0 || strcmp(glob, symbol) == 0);

	if (name && !matches) {
		/* The compiler's copies of a function are that function. */
		name[strcspn(name, ".")] = '\0';
		matches = matches_ending(glob, name);
	}
	if (name && !matches && is_mangled(symbol)) {
		drop_templates(name);
		matches = matches_ending(glob, name) ||
			  (strchr(glob, '(') && matches_parameters(glob, symbol));
	}
	free(name);
	return matches;
}
