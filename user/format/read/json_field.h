/* SPDX-License-Identifier: MIT */
/* Reads and checks the fields of saved JSON. An error names the field; the caller adds the line. */
#ifndef SPANBPF_FORMAT_READ_JSON_FIELD_H
#define SPANBPF_FORMAT_READ_JSON_FIELD_H

#include "json/node.h"

#define JSON_FIELD_REMEDY "correct it, or save the profile again"

enum json_rule {
	JSON_OPTIONAL = 1, /* a missing field reads as 0 */
	JSON_SIGNED = 2,   /* the number may be negative */
	JSON_WHOLE = 4,	   /* the number must be an integer that fits in an int64_t */
};

/*
 * Reads a JSON number, or one of MongoDB's forms such as {"$numberLong": "12"}. `value` is NULL if
 * the field is missing.
 */
int json_field_any_number(const struct json_node *value, const char *field, unsigned int rules,
			  quantity *number, struct error *error);

/* The same, but quicker for a short integer. */
static inline int json_field_number(const struct json_node *value, const char *field,
				    unsigned int rules, quantity *number, struct error *error)
{
	int64_t whole = json_short_integer(value);

	if (whole < 0)
		return json_field_any_number(value, field, rules, number, error);
	*number = whole;
	return 0;
}

/* Reads a member of an object as a whole number whose magnitude is at most `most`. */
int json_field_whole(const struct json_node *object, const char *field, unsigned int rules,
		     int64_t most, int64_t *whole, struct error *error);

/* Fails with "FIELD is a string, not WANTED", or with "FIELD is missing" if `value` is NULL. */
int json_field_wrong_type(const struct json_node *value, const char *field, const char *wanted,
			  struct error *error);
/* Checks that a field is an array of objects. A missing field counts as an empty array. */
int json_field_objects(const struct json_node *array, const char *field, struct error *error);

#endif
