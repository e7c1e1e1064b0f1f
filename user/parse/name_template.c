/* SPDX-License-Identifier: MIT */
#include "parse/name_template.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FORMS "write {argN}, {argN:str}, {argN:sql}, {argN:int} or {argN:hex}, and {{ for a brace"

static const char *const format_names[FIELD_FORMATS] = { "", ":int", ":hex", ":str", ":sql" };

/* `text` follows the opening brace. Returns what follows the closing one, or NULL. */
static const char *read_field(const char *text, struct name_field *field)
{
	bool is_variable = text[0] == '@';
	size_t length = 0;

	*field = (struct name_field){ .argument = -1 };
	if (!is_variable && strncmp(text, "arg", strlen("arg")) != 0)
		return NULL;
	text += is_variable ? 1 : strlen("arg");
	while (isdigit((unsigned char)text[length]) ||
	       (is_variable && (isalpha((unsigned char)text[length]) || text[length] == '_')))
		length++;
	if (!length || length >= (is_variable ? VARIABLE_NAME_BYTES : 3))
		return NULL;
	if (is_variable)
		memcpy(field->variable, text, length);
	else
		field->argument = (int)strtol(text, NULL, 10);
	text += length;
	for (int format = 0; format < FIELD_FORMATS; format++) {
		length = strlen(format_names[format]);
		field->format = format;
		if (strncmp(text, format_names[format], length) == 0 && text[length] == '}')
			return text + length + 1;
	}
	return NULL;
}

static bool is_doubled_brace(const char *text)
{
	return (text[0] == '{' || text[0] == '}') && text[1] == text[0];
}

int name_template_parse(const char *text, struct name_template *template, struct error *error)
{
	*template = (struct name_template){ 0 };
	if (!text[0])
		return error_set(
			error, "the name is empty; give some text, or a field such as {arg0:str}");
	while (*text) {
		struct name_field field;
		const char *next = *text == '{' ? read_field(text + 1, &field) : NULL;

		if (is_doubled_brace(text) || (*text != '{' && *text != '}')) {
			text += 1 + is_doubled_brace(text);
			continue;
		}
		if (!next)
			return error_set(error, "'%.40s' is no field; " FORMS, text);
		if (field.argument >= TEMPLATE_ARGUMENTS_MAX)
			return error_set(error, "no probe has arg%d; count the arguments from arg0",
					 field.argument);
		if (template->count == NAME_FIELDS_MAX)
			return error_set(error, "a name has room for %d fields; use fewer",
					 NAME_FIELDS_MAX);
		template->fields[template->count++] = field;
		text = next;
	}
	return 0;
}

static void write_value(FILE *out, enum field_format format, const union field_value *value)
{
	if (format >= FIELD_STRING)
		fprintf(out, "%.*s", FIELD_TEXT_BYTES - 1, value->text);
	else if (format == FIELD_HEX)
		fprintf(out, "0x%" PRIx64, value->number.bits);
	else if (format == FIELD_INT)
		fprintf(out, "%" PRId32, (int32_t)value->number.bits);
	else if (value->number.is_signed)
		fprintf(out, "%" PRId64, (int64_t)value->number.bits);
	else
		fprintf(out, "%" PRIu64, value->number.bits);
}

char *name_template_fill(const char *text, const struct made_name *values)
{
	char *name = NULL;
	size_t size, count = 0;
	FILE *out = open_memstream(&name, &size);

	while (out && *text) {
		struct name_field field;
		const char *next = *text == '{' ? read_field(text + 1, &field) : NULL;

		if (next && count < NAME_FIELDS_MAX) {
			write_value(out, field.format, &values->fields[count++]);
			text = next;
		} else {
			putc(*text, out);
			text += 1 + is_doubled_brace(text);
		}
	}
	if (out && fclose(out) == 0)
		return name;
	free(name);
	return NULL;
}
