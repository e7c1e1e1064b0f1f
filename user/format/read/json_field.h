/* SPDX-License-Identifier: MIT */
/* Numbers in saved JSON, checked. An error names the field; the caller adds the line. */
#ifndef SPANBPF_FORMAT_READ_JSON_FIELD_H
#define SPANBPF_FORMAT_READ_JSON_FIELD_H

#include "base/quantity.h"

#include <jansson.h>

enum json_rule {
	JSON_OPTIONAL = 1, /* a missing field reads as 0 */
	JSON_SIGNED = 2,
	JSON_WHOLE = 4, /* and within 64 bits */
};

/* Takes a JSON number, or one of MongoDB's forms such as {"$numberLong": "12"}. */
int json_field_number(const json_t *value, const char *field, unsigned int rules, quantity *number,
		      struct error *error);

/* "FIELD is a string, not WANTED; ..." */
int json_field_wrong_type(const json_t *value, const char *field, const char *wanted,
			  struct error *error);

#endif
