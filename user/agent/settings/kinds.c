/* SPDX-License-Identifier: MIT */
#include "agent/settings/kinds.h"
#include "agent/settings/settings.h"
#include "base/array.h"

#include <ctype.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#define CONTENTS_BYTES_MAX (1 << 20)
#define SECONDS_PER_DAY 86400
#define NAME_LENGTH_MAX 63
#define TAG_LENGTH_MAX 2048

static int read_text(const char *text, void *member, struct error *error)
{
	json_t *as_utf8 = json_string(text);

	json_decref(as_utf8);
	if (!text[0])
		return error_set(error, "it is empty; give a value, or leave it out");
	if (!as_utf8)
		return error_set(error, "it is not UTF-8; write it in that");
	*(char **)member = strdup(text);
	return *(char **)member ? 0 : error_no_memory(error);
}

/* A name goes into file names, and must suit Pyroscope. */
static int read_name(const char *text, void *member, struct error *error)
{
	size_t length = 0;

	while (isalnum((unsigned char)text[length]) ||
	       (text[length] && strchr("_.-", text[length])))
		length++;
	if (!text[length] && length <= NAME_LENGTH_MAX)
		return read_text(text, member, error);
	return error_set(error, "'%s' is not a name; use up to %d letters, digits, and _ . -", text,
			 NAME_LENGTH_MAX);
}

static int read_why(const char *text, void *member, struct error *error)
{
	bool is_on;

	if (strcmp(text, "light") == 0)
		return parse_why(text, member, error);
	if (parse_yes_or_no(text, &is_on, error))
		return error_set(error, "'%s' is not true, false or light; write one of those",
				 text);
	*(enum why *)member = is_on ? WHY_FULL : WHY_OFF;
	return 0;
}

static int read_version(const char *text, void *member, struct error *error)
{
	*(int64_t *)member = 1;
	return strcmp(text, "1") == 0
		       ? 0
		       : error_set(error, "this spanbpf reads only version 1; upgrade it");
}

static int read_slow(const char *text, void *member, struct error *error)
{
	struct slow_rule_list list = { 0 };
	int result = parse_slow(text, &list, error);

	slow_rule_list_release(&list);
	return result ? -1 : read_text(text, member, error);
}

/* Reads "22:30" or "22:30:15" as a second of the day. */
static int read_clock(const char *text, void *member, struct error *error)
{
	struct tm parts = { .tm_year = 70, .tm_mday = 1 };
	const char *rest = strcmp(text, "24:00") == 0 ? "" : strptime(text, "%H:%M", &parts);

	if (rest && *rest)
		rest = strptime(rest, ":%S", &parts);
	*(int *)member = (int)(timegm(&parts) % SECONDS_PER_DAY);
	return rest && !*rest
		       ? 0
		       : error_set(error,
				   "'%s' is not a time of day; write it like 09:00 or 22:30:15",
				   text);
}

/* Reads "10s/5m". */
static int read_duty(const char *text, void *member, struct error *error)
{
	struct duty_cycle *duty = member;
	const char *slash = strchr(text, '/');
	char first[64];

	if (!slash)
		return error_set(
			error,
			"'%s' is not a duty cycle; write 10s/5m for 10 seconds in every 5 minutes",
			text);
	snprintf(first, sizeof(first), "%.*s", (int)(slash - text), text);
	if (parse_period(first, &duty->on_nanos, error) ||
	    parse_period(slash + 1, &duty->every_nanos, error))
		return -1;
	return duty->on_nanos <= duty->every_nanos
		       ? 0
		       : error_set(
				 error,
				 "'%s' is on for longer than its period; write the shorter time first",
				 text);
}

/* A header may be a secret, so no message shows its text. */
static int read_header(const char *text, void *member, struct error *error)
{
	for (const char *next = text; *next; next++)
		if (iscntrl((unsigned char)*next))
			return error_set(
				error,
				"it has a line break or a control character; keep it to one plain line");
	return read_text(text, member, error);
}

static int read_tag(const char *text, void *member, struct error *error)
{
	if (strpbrk(text, ",{}") || strlen(text) > TAG_LENGTH_MAX)
		return error_set(
			error,
			"Pyroscope takes no comma or brace in a tag, and at most 2,048 bytes; change the value");
	return read_header(text, member, error);
}

static int read_file(const char *path, bool is_line, void *member, struct error *error)
{
	FILE *file = fopen(path, "re");
	char *text = malloc(CONTENTS_BYTES_MAX + 1);
	size_t size = file && text ? fread(text, 1, CONTENTS_BYTES_MAX, file) : 0;
	int result;

	if (!file || !text || ferror(file)) {
		result = error_from_errno(error, "read %s", path);
	} else {
		size_t bom_bytes = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;

		while (is_line && size && (text[size - 1] == '\n' || text[size - 1] == '\r'))
			size--;
		text[size] = '\0';
		if (strlen(text) != size || size == CONTENTS_BYTES_MAX)
			result = error_set(
				error, "it is not plain text, or is over 1 MiB; save it as UTF-8");
		else
			result = (is_line ? read_header : read_text)(text + bom_bytes, member,
								     error);
		if (result)
			error_format_prefix(error, "%s", path);
	}
	if (file)
		fclose(file);
	free(text);
	return result;
}

static int read_contents(const char *path, void *member, struct error *error)
{
	return read_file(path, false, member, error);
}

static int read_secret_file(const char *path, void *member, struct error *error)
{
	return read_file(path, true, member, error);
}

/* No message shows the variable's name, in case the secret itself was put there. */
static int read_secret_variable(const char *name, void *member, struct error *error)
{
	const char *secret = getenv(name);

	return secret ? read_header(secret, member, error)
		      : error_set(error,
				  "that variable is not set; export it, and let sudo pass it on");
}

static int read_bare_secret(const char *text, void *member, struct error *error)
{
	(void)text, (void)member;
	return error_set(
		error,
		"a secret does not belong in this file; add _file or _env to the key, and name where it is");
}

const struct value_kind kind_text = { .read = read_text };
const struct value_kind kind_name = { .read = read_name };
const struct value_kind kind_slow = { .read = read_slow };
const struct value_kind kind_header = { .read = read_header };
const struct value_kind kind_tag = { .read = read_tag };
const struct value_kind kind_secret_variable = { .read = read_secret_variable };
const struct value_kind kind_bare_secret = { .read = read_bare_secret };
const struct value_kind kind_path = { .read = read_text, .is_path = true };
const struct value_kind kind_contents = { .read = read_contents, .is_path = true };
const struct value_kind kind_secret_file = { .read = read_secret_file, .is_path = true };

const struct value_kind kind_switch = { .read = parse_yes_or_no, .bytes = sizeof(bool) };
const struct value_kind kind_why = { .read = read_why, .bytes = sizeof(enum why) };
const struct value_kind kind_timing = { .read = parse_timing, .bytes = sizeof(bool) };
const struct value_kind kind_version = { .read = read_version, .bytes = sizeof(int64_t) };
const struct value_kind kind_pid = { .read = parse_pid, .bytes = sizeof(pid_t) };
const struct value_kind kind_count = { .read = parse_count, .bytes = sizeof(int64_t) };
const struct value_kind kind_size = { .read = parse_size, .bytes = sizeof(int64_t) };
const struct value_kind kind_time = { .read = parse_time, .bytes = sizeof(int64_t) };
const struct value_kind kind_period = { .read = parse_period, .bytes = sizeof(int64_t) };
const struct value_kind kind_hertz = { .read = parse_hertz, .bytes = sizeof(double) };
const struct value_kind kind_duty = { .read = read_duty, .bytes = sizeof(struct duty_cycle) };
const struct value_kind kind_percent = { .read = parse_percent,
					 .bytes = sizeof(double),
					 .unset = &(const double){ SETTING_UNSET } };
const struct value_kind kind_clock = { .read = read_clock,
				       .bytes = sizeof(int),
				       .unset = &(const int){ SETTING_UNSET } };
