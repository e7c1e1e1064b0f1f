/* SPDX-License-Identifier: MIT */
/*
 * libiberty's demangler leaves out the parameters and the return type when it is asked to. It has
 * no option for template arguments or namespaces, so those are found in its text.
 */
#include "code/files/demangle.h"

#include "base/array.h"
#include "code/files/rust_names.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Keeps libiberty's header from declaring a basename of its own. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#define KEYWORD "operator"
#define COROUTINE_FRAME ".Frame"

static bool is_mangled(const char *symbol)
{
	return strncmp(symbol, "_Z", 2) == 0 && !rust_is_mangled(symbol);
}

static void drop_abi_tags(char *text)
{
	char *tag, *end;

	while ((tag = strstr(text, "[abi:")) && (end = strchr(tag, ']')))
		memmove(tag, end + 1, strlen(end + 1) + 1);
}

/*
 * Returns where the compiler's suffix or the version starts, or else the end. g++ names a
 * coroutine's body after the type of its frame, which has a dot of its own.
 */
static const char *suffix_of(const char *symbol)
{
	const char *frame = is_mangled(symbol) ? strstr(symbol, COROUTINE_FRAME) : NULL;
	const char *from = frame ? frame + strlen(COROUTINE_FRAME) : symbol;

	return from + strcspn(from, rust_is_mangled(symbol) ? "@" : ".@");
}

/* The result has no suffix and no version. A symbol that libiberty refuses is returned as it is. */
static char *demangle(const char *symbol, int options)
{
	char *bare = strndup(symbol, is_mangled(symbol) ? (size_t)(suffix_of(symbol) - symbol)
							: strcspn(symbol, "@"));
	char *name = !bare		? NULL
		     : is_mangled(bare) ? cplus_demangle_v3(bare, options)
					: rust_demangle_name(bare);

	if (!name)
		return bare;
	free(bare);
	drop_abi_tags(name);
	return name;
}

bool demangle_is_refused(const char *symbol)
{
	char *name = is_mangled(symbol) ? demangle(symbol, DMGL_NO_OPTS) : NULL;
	bool is_refused = name && is_mangled(name);

	free(name);
	return is_refused;
}

char *demangle_whole(const char *symbol)
{
	return demangle(symbol, DMGL_PARAMS);
}

/* A thunk or a transaction clone is named after a function, whose parameters libiberty keeps. */
static bool is_named_after_function(const char *symbol)
{
	return fnmatch("_ZT[hvc]*", symbol, 0) == 0 || fnmatch("_ZGT*", symbol, 0) == 0;
}

static void drop_parameters(char *name)
{
	char *at = strrchr(name, ')');

	for (int depth = 0; at && at > name; at--) {
		depth += (*at == ')') - (*at == '(');
		if (!depth) {
			*at = '\0';
			return;
		}
	}
}

char *demangle_short(const char *symbol)
{
	const char *suffix = suffix_of(symbol);
	char *name = demangle(symbol, DMGL_NO_OPTS), *longer;

	if (name && is_named_after_function(symbol))
		drop_parameters(name);
	if (!name || !is_mangled(symbol) || *suffix != '.')
		return name;
	if (asprintf(&longer, "%s%.*s", name, (int)strcspn(suffix, "@"), suffix) < 0)
		longer = NULL;
	free(name);
	return longer;
}

char *demangle_label(const char *label)
{
	char *name = demangle_short(label), *longer;

	if (!name || fnmatch("*@plt", label, 0) != 0)
		return name;
	if (asprintf(&longer, "%s@plt", name) < 0)
		longer = NULL;
	free(name);
	return longer;
}

static bool is_in_identifier(char character)
{
	return isalnum((unsigned char)character) || character == '_' || character == '$' ||
	       (unsigned char)character >= 0x80;
}

/*
 * Returns the length of the token at `text`: a whole identifier, the name of an operator that has
 * an angle bracket, or else one character. So a token that starts with a bracket really is one.
 */
static size_t token_length(const char *text)
{
	static const char *const operators[] = { "<=>", "<<=", ">>=", "->*", "<<", ">>",
						 "<=",	">=",  "->",  "<",   ">" };
	size_t length = 0;

	while (is_in_identifier(text[length]))
		length++;
	if (length != strlen(KEYWORD) || strncmp(text, KEYWORD, length) != 0)
		return length ? length : 1;
	for (size_t index = 0; index < ARRAY_LENGTH(operators); index++)
		if (strncmp(text + length, operators[index], strlen(operators[index])) == 0)
			return length + strlen(operators[index]);
	return length;
}

static void drop_templates(char *name)
{
	char *out = name;
	int depth = 0;

	for (const char *token = name; *token;) {
		size_t length = token_length(token);
		char first = *token;

		/* The demangler writes "operator< <int>", with a blank before the arguments. */
		depth += first == '<';
		if (!depth && !(first == ' ' && token[1] == '<'))
			out = (char *)memmove(out, token, length) + length;
		depth -= depth && first == '>';
		token += length;
	}
	*out = '\0';
}

/* Tries the whole name, and what follows each "::" that is outside all brackets. */
static bool matches_ending(const char *glob, const char *name,
			   bool (*matches)(const char *, const char *))
{
	int depth = 0;

	if (matches(glob, name))
		return true;
	for (const char *token = name; *token; token += token_length(token)) {
		depth += (strchr("(<{[", *token) != NULL) - (strchr(")>}]", *token) != NULL);
		if (depth <= 0 && strncmp(token, "::", 2) == 0 && matches(glob, token + 2))
			return true;
	}
	return false;
}

/* A name such as "operator[]" is not a glob that matches itself. */
static bool matches_name(const char *glob, const char *name)
{
	return strcmp(glob, name) == 0 || fnmatch(glob, name, 0) == 0;
}

static char *without_blanks(const char *text)
{
	char *copy = malloc(strlen(text) + 1), *out = copy;

	for (; copy && *text; text++)
		if (*text != ' ')
			*out++ = *text;
	if (copy)
		*out = '\0';
	return copy;
}

/* People put blanks among parameters as they like, and leave out a "const" that follows them. */
static bool matches_signature(const char *glob, const char *signature)
{
	char *pattern = without_blanks(glob), *text = without_blanks(signature);
	char *end = text ? strrchr(text, ')') : NULL;
	bool matches;

	if (end && glob[strlen(glob) - 1] == ')')
		end[1] = '\0';
	matches = pattern && text && matches_name(pattern, text);
	free(pattern);
	free(text);
	return matches;
}

static bool matches_parameters(const char *glob, const char *symbol, int options)
{
	char *signature = demangle(symbol, DMGL_PARAMS | options);
	bool matches = signature && matches_ending(glob, signature, matches_signature);

	free(signature);
	return matches;
}

bool demangle_matches(const char *glob, const char *symbol)
{
	char *name = demangle_short(symbol);
	bool matches = name && (fnmatch(glob, name, 0) == 0 || strcmp(glob, symbol) == 0 ||
				(rust_is_mangled(symbol) && fnmatch(glob, symbol, 0) == 0));

	if (name && !matches) {
		const char *suffix = suffix_of(symbol);

		/* The compiler's copies of a function, such as "f.isra.0", are that function. */
		name[strlen(name) - strcspn(suffix, "@")] = '\0';
		matches = matches_ending(glob, name, matches_name);
	}
	if (name && !matches && is_mangled(symbol)) {
		drop_templates(name);
		matches = matches_ending(glob, name, matches_name) ||
			  (strchr(glob, '(') && (matches_parameters(glob, symbol, DMGL_RET_DROP) ||
						 matches_parameters(glob, symbol, 0)));
	}
	free(name);
	return matches;
}
