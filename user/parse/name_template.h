/* SPDX-License-Identifier: MIT */
/* The template of --as: text, with fields such as {arg0:str}. "{{" and "}}" stand for a brace. */
#ifndef SPANBPF_PARSE_NAME_TEMPLATE_H
#define SPANBPF_PARSE_NAME_TEMPLATE_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

#include <spanbpf/probe_names.h>

#define TEMPLATE_ARGUMENTS_MAX 12
#define VARIABLE_NAME_BYTES 64

struct name_field {
	int argument; /* from 0; or -1 for a variable */
	char variable[VARIABLE_NAME_BYTES];
	enum field_format format;
};

struct name_template {
	struct name_field fields[NAME_FIELDS_MAX];
	size_t count;
};

int name_template_parse(const char *text, struct name_template *template, struct error *error);
/* Fills in a template that has been parsed. Returns a string that the caller frees, or NULL. */
char *name_template_fill(const char *text, const struct made_name *values);

#endif
