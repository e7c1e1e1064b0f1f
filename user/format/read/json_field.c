/* SPDX-License-Identifier: MIT */
#include "format/read/json_field.h"

#include "base/array.h"

#include <math.h>
#include <stdlib.h>

#define NUMBER_MAX 1e30L

int json_field_wrong_type(const struct json_node *value, const char *field, const char *wanted,
			  struct error *error)
{
	static const char *const types[] = {
		[JSON_NODE_NULL] = "null",	  [JSON_NODE_FALSE] = "false",
		[JSON_NODE_TRUE] = "true",	  [JSON_NODE_NUMBER] = "a number",
		[JSON_NODE_STRING] = "a string",  [JSON_NODE_ARRAY] = "an array",
		[JSON_NODE_OBJECT] = "an object",
	};

	if (!value)
		return error_set(error, "\"%s\" is missing; " JSON_FIELD_REMEDY, field);
	return error_set(error, "\"%s\" is %s, not %s; " JSON_FIELD_REMEDY, field,
			 types[value->type], wanted);
}

/* MongoDB's Extended JSON writes a number as an object that holds a string. */
static bool read_extended(const struct json_node *value, quantity *number)
{
	static const char *const wrappers[] = { "$numberLong", "$numberInt", "$numberDouble",
						"$numberDecimal" };

	for (size_t index = 0; index < ARRAY_LENGTH(wrappers); index++) {
		const char *text = json_text(json_member(value, wrappers[index]));
		char *end;

		if (text) {
			*number = strtold(text, &end);
			return end != text && !*end;
		}
	}
	return false;
}

int json_field_any_number(const struct json_node *value, const char *field, unsigned int rules,
			  quantity *number, struct error *error)
{
	*number = 0;
	if (!value && (rules & JSON_OPTIONAL))
		return 0;
	if (json_is(value, JSON_NODE_NUMBER))
		*number = json_quantity(value);
	else if (!read_extended(value, number))
		return json_field_wrong_type(value, field, "a number", error);
	if (!(fabsl(*number) <= (rules & JSON_WHOLE ? (quantity)INT64_MAX : NUMBER_MAX)))
		return error_set(error, "\"%s\" is too large; " JSON_FIELD_REMEDY, field);
	if (*number < 0 && !(rules & JSON_SIGNED))
		return error_set(error, "\"%s\" is negative; " JSON_FIELD_REMEDY, field);
	if ((rules & JSON_WHOLE) && *number != rintl(*number))
		return error_set(error, "\"%s\" is not a whole number; " JSON_FIELD_REMEDY, field);
	return 0;
}

int json_field_whole(const struct json_node *object, const char *field, unsigned int rules,
		     int64_t most, int64_t *whole, struct error *error)
{
	const struct json_node *value = json_member(object, field);
	int64_t plain = json_short_integer(value);
	quantity number;

	if (plain >= 0 && plain <= most) {
		*whole = plain;
		return 0;
	}
	if (json_field_number(value, field, rules | JSON_WHOLE, &number, error))
		return -1;
	if (fabsl(number) > most)
		return error_set(error, "\"%s\" is too large; " JSON_FIELD_REMEDY, field);
	*whole = (int64_t)number;
	return 0;
}

int json_field_objects(const struct json_node *array, const char *field, struct error *error)
{
	if (array && array->type != JSON_NODE_ARRAY)
		return json_field_wrong_type(array, field, "an array", error);
	json_for_each(item, array)
		if (item->type != JSON_NODE_OBJECT)
			return error_set(error, "\"%s\" must hold objects; " JSON_FIELD_REMEDY,
					 field);
	return 0;
}
