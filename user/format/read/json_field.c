/* SPDX-License-Identifier: MIT */
#include "format/read/json_field.h"

#include "base/array.h"

#include <math.h>
#include <stdlib.h>

#define NUMBER_MAX 1e30L
#define REMEDY "correct it, or save the profile again"

int json_field_wrong_type(const json_t *value, const char *field, const char *wanted,
			  struct error *error)
{
	static const char *const types[] = {
		[JSON_OBJECT] = "an object", [JSON_ARRAY] = "an array", [JSON_STRING] = "a string",
		[JSON_INTEGER] = "a number", [JSON_REAL] = "a number",	[JSON_TRUE] = "true",
		[JSON_FALSE] = "false",	     [JSON_NULL] = "null",
	};

	if (!value)
		return error_set(error, "\"%s\" is missing; " REMEDY, field);
	return error_set(error, "\"%s\" is %s, not %s; " REMEDY, field, types[json_typeof(value)],
			 wanted);
}

static bool read_extended(const json_t *value, quantity *number)
{
	static const char *const wrappers[] = { "$numberLong", "$numberInt", "$numberDouble",
						"$numberDecimal" };

	for (size_t index = 0; index < ARRAY_LENGTH(wrappers); index++) {
		const char *text = json_string_value(json_object_get(value, wrappers[index]));
		char *end;

		if (text) {
			*number = strtold(text, &end);
			return end != text && !*end;
		}
	}
	return false;
}

int json_field_number(const json_t *value, const char *field, unsigned int rules, quantity *number,
		      struct error *error)
{
	*number = 0;
	if (!value && (rules & JSON_OPTIONAL))
		return 0;
	if (json_is_integer(value))
		*number = json_integer_value(value);
	else if (json_is_real(value))
		*number = json_real_value(value);
	else if (!read_extended(value, number))
		return json_field_wrong_type(value, field, "a number", error);
	if (!(fabsl(*number) <= (rules & JSON_WHOLE ? (quantity)INT64_MAX : NUMBER_MAX)))
		return error_set(error, "\"%s\" is too large; " REMEDY, field);
	if (*number < 0 && !(rules & JSON_SIGNED))
		return error_set(error, "\"%s\" is negative; " REMEDY, field);
	if ((rules & JSON_WHOLE) && *number != rintl(*number))
		return error_set(error, "\"%s\" is not a whole number; " REMEDY, field);
	return 0;
}
