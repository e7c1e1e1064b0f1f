/* SPDX-License-Identifier: MIT */
/* The kinds of value that settings take. config_schema.h declares these. */
#include "agent/settings/fields.h"
#include "agent/targets/schedule.h"
#include "base/array.h"
#include "parse/values.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define CONTENTS_BYTES_MAX (1 << 20)
#define NAME_LENGTH_MAX 63
#define TAG_LENGTH_MAX 2048

static json_t *refuse(struct error *error, const char *why)
{
	error_format(error, "%s", why);
	return NULL;
}

static json_t *read_text(const char *text, struct error *error)
{
	json_t *value = text[0] ? json_string(text) : NULL;

	return value ? value
		     : refuse(error, text[0] ? "it is not UTF-8; write it in that"
					     : "it is empty; give a value, or leave it out");
}

/* It goes into file names, and must suit Pyroscope. */
static json_t *read_name(const char *text, struct error *error)
{
	size_t length = 0;

	while (isalnum((unsigned char)text[length]) ||
	       (text[length] && strchr("_.-", text[length])))
		length++;
	if (!text[length] && length <= NAME_LENGTH_MAX)
		return read_text(text, error);
	error_format(error, "'%s' is not a name; use up to %d letters, digits, and _ . -", text,
		     NAME_LENGTH_MAX);
	return NULL;
}

static json_t *read_switch(const char *text, struct error *error)
{
	static const char *const words[] = { "false", "true", "no", "yes", "off", "on" };

	for (size_t index = 0; index < ARRAY_LENGTH(words); index++)
		if (strcasecmp(text, words[index]) == 0)
			return json_boolean(index % 2);
	error_format(error, "'%s' is neither true nor false; write one of those", text);
	return NULL;
}

static json_t *read_version(const char *text, struct error *error)
{
	return strcmp(text, "1") == 0
		       ? json_integer(1)
		       : refuse(error, "this spanbpf reads only version 1; upgrade it");
}

static json_t *read_pid(const char *text, struct error *error)
{
	pid_t pid;

	return parse_pid(text, &pid, error) ? NULL : json_integer(pid);
}

#define READER(name, type, make)                                               \
	static json_t *read_##name(const char *text, struct error *error)      \
	{                                                                      \
		type value;                                                    \
                                                                               \
		return parse_##name(text, &value, error) ? NULL : make(value); \
	}                                                                      \
	const struct value_kind kind_##name = { read_##name, false }

READER(count, int64_t, json_integer);
READER(timing, bool, json_boolean);
READER(size, int64_t, json_integer);
READER(time, int64_t, json_integer);
READER(period, int64_t, json_integer);
READER(percent, double, json_real);
READER(hertz, double, json_real);

static json_t *read_slow(const char *text, struct error *error)
{
	struct slow_rule_list list = { 0 };
	int result = parse_slow(text, &list, error);

	slow_rule_list_release(&list);
	return result ? NULL : read_text(text, error);
}

static json_t *read_clock(const char *text, struct error *error)
{
	int seconds;

	return schedule_parse_clock(text, &seconds, error) ? NULL : json_integer(seconds);
}

static json_t *read_duty(const char *text, struct error *error)
{
	int64_t on, every;

	return schedule_parse_duty(text, &on, &every, error)
		       ? NULL
		       : json_pack("{sIsI}", "on", (json_int_t)on, "every", (json_int_t)every);
}

/* It may be a secret, so no message shows it. */
static json_t *read_header(const char *text, struct error *error)
{
	for (const char *next = text; *next; next++)
		if (iscntrl((unsigned char)*next))
			return refuse(
				error,
				"it has a line break or a control character; keep it to one plain line");
	return read_text(text, error);
}

static json_t *read_tag(const char *text, struct error *error)
{
	if (strpbrk(text, ",{}") || strlen(text) > TAG_LENGTH_MAX)
		return refuse(
			error,
			"Pyroscope takes no comma or brace in a tag, and at most 2,048 bytes; change the value");
	return read_header(text, error);
}

static json_t *read_file(const char *path, bool is_line, struct error *error)
{
	FILE *file = fopen(path, "re");
	char *text = malloc(CONTENTS_BYTES_MAX + 1);
	size_t size = file && text ? fread(text, 1, CONTENTS_BYTES_MAX, file) : 0;
	json_t *value = NULL;

	if (!file || !text || ferror(file)) {
		error_format_errno(error, "read %s", path);
	} else {
		size_t mark = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;

		while (is_line && size && (text[size - 1] == '\n' || text[size - 1] == '\r'))
			size--;
		text[size] = '\0';
		value = strlen(text) != size || size == CONTENTS_BYTES_MAX
				? refuse(error,
					 "it is not plain text, or is over 1 MiB; save it as UTF-8")
				: (is_line ? read_header : read_text)(text + mark, error);
		if (!value)
			error_format_prefix(error, "%s", path);
	}
	if (file)
		fclose(file);
	free(text);
	return value;
}

static json_t *read_contents(const char *path, struct error *error)
{
	return read_file(path, false, error);
}

static json_t *read_secret_file(const char *path, struct error *error)
{
	return read_file(path, true, error);
}

/* The name is not shown: it may be the secret itself, put there by mistake. */
static json_t *read_secret_variable(const char *name, struct error *error)
{
	const char *secret = getenv(name);

	return secret ? read_header(secret, error)
		      : refuse(error,
			       "that variable is not set; export it, and let sudo pass it on");
}

static json_t *read_bare_secret(const char *text, struct error *error)
{
	(void)text;
	return refuse(
		error,
		"a secret does not belong in this file; add _file or _env to the key, and name where it is");
}

const struct value_kind kind_text = { read_text, false };
const struct value_kind kind_name = { read_name, false };
const struct value_kind kind_path = { read_text, true };
const struct value_kind kind_switch = { read_switch, false };
const struct value_kind kind_version = { read_version, false };
const struct value_kind kind_pid = { read_pid, false };
const struct value_kind kind_slow = { read_slow, false };
const struct value_kind kind_clock = { read_clock, false };
const struct value_kind kind_duty = { read_duty, false };
const struct value_kind kind_header = { read_header, false };
const struct value_kind kind_tag = { read_tag, false };
const struct value_kind kind_contents = { read_contents, true };
const struct value_kind kind_secret_file = { read_secret_file, true };
const struct value_kind kind_secret_variable = { read_secret_variable, false };
const struct value_kind kind_bare_secret = { read_bare_secret, false };
