/* SPDX-License-Identifier: MIT */
#include "json/writer.h"

#include "base/text.h"

#include <math.h>

/* Writes the character at `*text`, which may need an escape, and steps over it. */
static void write_special(FILE *out, const char **text)
{
	char shown[TEXT_ESCAPE_BYTES];
	uint32_t code_point;
	bool valid = text_decode(*text, 4, &code_point) != 0;

	text_next_visible(text, shown);
	if (code_point == '"' || code_point == '\\')
		fprintf(out, "\\%c", (char)code_point);
	else if (code_point == '<' || shown[0] == '\\')
		fprintf(out, "\\u%04x", valid ? code_point : 0xfffd);
	else
		fputs_unlocked(shown, out);
}

static bool is_plain(char character)
{
	return character >= ' ' && character <= '~' && character != '"' && character != '\\' &&
	       character != '<';
}

static void write_string(FILE *out, const char *text)
{
	putc_unlocked('"', out);
	while (*text) {
		size_t plain = 0;

		while (is_plain(text[plain]))
			plain++;
		fwrite_unlocked(text, 1, plain, out);
		text += plain;
		if (*text)
			write_special(out, &text);
	}
	putc_unlocked('"', out);
}

static void start_line(struct json_writer *json)
{
	fprintf(json->out, "\n%*s", (int)(json->indent * json->depth), "");
	json->break_line = false;
}

/* Writes what comes before a value: the comma, the line break and the key. */
static void start_value(struct json_writer *json, const char *key)
{
	if (json->depth && json->has_members)
		putc_unlocked(',', json->out);
	json->has_members = true;
	if (json->break_line || (json->indent && json->depth))
		start_line(json);
	if (!key)
		return;
	write_string(json->out, key);
	putc_unlocked(':', json->out);
	if (json->indent)
		putc_unlocked(' ', json->out);
}

static void put_literal(struct json_writer *json, const char *key, const char *literal)
{
	start_value(json, key);
	fputs_unlocked(literal, json->out);
}

static void open_bracket(struct json_writer *json, const char *key, char bracket)
{
	start_value(json, key);
	putc_unlocked(bracket, json->out);
	json->depth++;
	json->has_members = false;
}

static void close_bracket(struct json_writer *json, char bracket)
{
	json->depth--;
	if (json->break_line || (json->indent && json->has_members))
		start_line(json);
	putc_unlocked(bracket, json->out);
	json->has_members = true;
}

void json_open_object(struct json_writer *json, const char *key)
{
	open_bracket(json, key, '{');
}

void json_close_object(struct json_writer *json)
{
	close_bracket(json, '}');
}

void json_open_array(struct json_writer *json, const char *key)
{
	open_bracket(json, key, '[');
}

void json_close_array(struct json_writer *json)
{
	close_bracket(json, ']');
}

void json_put_string(struct json_writer *json, const char *key, const char *text)
{
	start_value(json, key);
	write_string(json->out, text);
}

void json_put_number(struct json_writer *json, const char *key, quantity value)
{
	if (isfinite(value))
		put_literal(json, key, quantity_exact(value).text);
	else
		json_put_null(json, key);
}

void json_put_unsigned(struct json_writer *json, const char *key, uint64_t value)
{
	char digits[24];
	char *first = digits + sizeof(digits);

	/* printf takes several times as long, and a large profile has millions of numbers. */
	*--first = '\0';
	do
		*--first = (char)('0' + value % 10);
	while (value /= 10);
	put_literal(json, key, first);
}

void json_put_fixed(struct json_writer *json, const char *key, quantity value, int decimals)
{
	start_value(json, key);
	if (isfinite(value))
		fprintf(json->out, "%.*Lf", decimals, value);
	else
		fputs_unlocked("null", json->out);
}

void json_put_millis(struct json_writer *json, const char *key, int64_t nanos)
{
	json_put_fixed(json, key, (quantity)nanos / NANOS_PER_MILLI, 3);
}

void json_put_real(struct json_writer *json, const char *key, double value, int digits)
{
	start_value(json, key);
	if (isfinite(value))
		fprintf(json->out, "%.*g", digits, value);
	else
		fputs_unlocked("null", json->out);
}

void json_put_bool(struct json_writer *json, const char *key, bool value)
{
	put_literal(json, key, value ? "true" : "false");
}

void json_put_null(struct json_writer *json, const char *key)
{
	put_literal(json, key, "null");
}

/* NOLINTNEXTLINE(misc-no-recursion): the parser limits how deep a value can be */
void json_put_node(struct json_writer *json, const char *key, const struct json_node *node)
{
	if (!node || node->type == JSON_NODE_NULL) {
		json_put_null(json, key);
	} else if (node->type == JSON_NODE_FALSE || node->type == JSON_NODE_TRUE) {
		json_put_bool(json, key, node->type == JSON_NODE_TRUE);
	} else if (node->type == JSON_NODE_NUMBER) {
		put_literal(json, key, node->text);
	} else if (node->type == JSON_NODE_STRING) {
		json_put_string(json, key, node->text);
	} else {
		open_bracket(json, key, node->type == JSON_NODE_OBJECT ? '{' : '[');
		json_for_each(member, node)
			json_put_node(json, member->key, member);
		close_bracket(json, node->type == JSON_NODE_OBJECT ? '}' : ']');
	}
}

void json_break_line(struct json_writer *json)
{
	json->break_line = true;
}
