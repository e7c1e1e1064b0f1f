/* SPDX-License-Identifier: MIT */
#include "format/read/json_sources.h"

#include "format/read/json_field.h"

#include <errno.h>

#define BUILD_ID_DIGITS_MAX 128
#define DIGITS "0123456789abcdef"

static int read_text(const struct json_node *object, const char *field, const char **text,
		     struct error *error)
{
	const struct json_node *value = json_member(object, field);

	*text = json_text(value);
	if (*text)
		return 0;
	json_field_wrong_type(value, field, "a string", error);
	return -1;
}

static int read_flag(const struct json_node *object, const char *field, bool *flag,
		     struct error *error)
{
	const struct json_node *value = json_member(object, field);

	*flag = json_is(value, JSON_NODE_TRUE);
	return value && value->type != JSON_NODE_TRUE && value->type != JSON_NODE_FALSE
		       ? json_field_wrong_type(value, field, "true or false", error)
		       : 0;
}

/* A build id becomes part of a path and of a URL, so it must be nothing but digits. */
static int read_build_id(const struct json_node *object, const char **build_id, struct error *error)
{
	size_t length;

	if (read_text(object, "buildId", build_id, error))
		return -1;
	length = strspn(*build_id, DIGITS);
	if (length && length <= BUILD_ID_DIGITS_MAX && !(*build_id)[length])
		return 0;
	return error_set(error,
			 "\"buildId\" must be hexadecimal, in lower case; " JSON_FIELD_REMEDY);
}

static int read_address(const struct json_node *span, uint64_t *address, struct error *error)
{
	const char *text;
	char *end;

	if (read_text(span, "address", &text, error))
		return -1;
	errno = 0;
	*address = strtoull(text, &end, 16);
	if (text[0] == '0' && !*end && !errno)
		return 0;
	return error_set(error, "\"address\" must be like \"0x1a40\"; " JSON_FIELD_REMEDY);
}

static int read_file_and_line(const struct json_node *object, const char **file, uint32_t *number,
			      struct error *error)
{
	int64_t line;

	if (read_text(object, "file", file, error) ||
	    json_field_whole(object, "line", JSON_OPTIONAL, UINT32_MAX, &line, error))
		return -1;
	*number = (uint32_t)line;
	return 0;
}

/* `line` is the one before, whose file is mostly the same. */
static int read_line(const struct json_node *object, struct source_line *line,
		     struct amounts *amounts, struct error *error)
{
	const char *file;

	if (read_file_and_line(object, &file, &line->number, error))
		return -1;
	for (int amount = 0; amount < AMOUNT_KINDS; amount++) {
		quantity value;

		if (json_field_number(json_member(object, amount_names[amount]),
				      amount_names[amount], JSON_OPTIONAL, &value, error))
			return -1;
		amounts->of[amount] = (double)value;
	}
	if (line->file && strcmp(line->file->text, file) == 0)
		return 0;
	words_drop(line->file);
	line->file = NULL;
	return words_append(&line->file, file, strlen(file), error);
}

static int read_lines(const struct json_node *span, enum line_role role, struct lines **lines,
		      struct error *error)
{
	const struct json_node *array = json_member(span, line_role_names[role]);
	struct source_line line = { 0 };
	struct amounts amounts;
	int result = json_field_objects(array, line_role_names[role], error);

	json_for_each(object, array)
		if (result == 0 && (read_line(object, &line, &amounts, error) ||
				    lines_add(lines, role, line, &amounts, error)))
			result = -1;
	words_drop(line.file);
	return result;
}

int json_read_source(const struct json_node *span, struct profile *profile,
		     const struct source **source, struct lines **lines, const char **field,
		     struct error *error)
{
	struct source read = { 0 };

	if (read_flag(span, *field = "inlined", &read.is_inlined, error) ||
	    read_flag(span, *field = "kernel", &read.is_kernel, error))
		return -1;
	if (json_member(span, *field = "buildId") && (read_build_id(span, &read.build_id, error) ||
						      read_address(span, &read.address, error)))
		return -1;
	if (json_member(span, *field = "file") &&
	    read_file_and_line(span, &read.file, &read.line, error))
		return -1;
	for (int role = 0; role < LINE_ROLES; role++) {
		*field = line_role_names[role];
		if (read_lines(span, role, lines, error))
			return -1;
	}
	if (!read.file && !source_identity(&read))
		return 0;
	*source = source_set_add(&profile->sources, &read, error);
	return *source ? 0 : -1;
}

static int read_module(const struct json_node *object, struct profile *profile, struct error *error)
{
	struct words *module = NULL;
	const char *build_id, *path;
	bool failed = read_build_id(object, &build_id, error) ||
		      read_text(object, "path", &path, error) ||
		      words_append(&module, build_id, strlen(build_id), error) ||
		      words_append(&module, path, strlen(path), error) ||
		      profile_add_module(profile, module, error);

	words_drop(module);
	return failed ? -1 : 0;
}

int json_read_modules(const struct json_node *array, struct profile *profile, struct error *error)
{
	if (json_field_objects(array, array->key, error))
		return -1;
	json_for_each(object, array)
		if (read_module(object, profile, error))
			return -1;
	return 0;
}
