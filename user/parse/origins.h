/* SPDX-License-Identifier: MIT */
/* Remembers the line or the flag that each setting came from, so that an error can name it. */
#ifndef SPANBPF_PARSE_ORIGINS_H
#define SPANBPF_PARSE_ORIGINS_H

#include "base/error.h"

#include <jansson.h>
#include <stdbool.h>

/* A setting's whole name, such as "targets.0.pid". */
struct dotted_key {
	char text[256];
};

struct dotted_key dotted_key_in(const char *outer, const char *key);
struct dotted_key dotted_key_at(const char *list, size_t index);

struct origins {
	json_t *by_key;	  /* for each dotted key, a line's number or a flag's name */
	const char *path; /* of the YAML file, or NULL */
	bool blames_flag; /* whether the last error was in a flag */
};

/* Returns the origin of that dotted key, or of the nearest section around it; or NULL. */
const json_t *origins_find(const struct origins *origins, const char *text);
/* Puts the origin of a setting before the error. `format` makes its dotted key. Returns -1. */
int origins_blame(struct origins *origins, struct error *error, const char *format, ...)
	PRINTF_LIKE(3, 4);
/* Sets the error to `why`, and then does the same. */
#define origins_refuse(origins, error, why, ...) \
	(error_format(error, why), origins_blame(origins, error, __VA_ARGS__))

#endif
