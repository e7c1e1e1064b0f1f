/* SPDX-License-Identifier: MIT */
/* Reads where a saved window's code comes from. The caller releases the results, even after a
 * failure. */
#ifndef SPANBPF_FORMAT_READ_JSON_SOURCES_H
#define SPANBPF_FORMAT_READ_JSON_SOURCES_H

#include "profile/profile.h"
#include "json/node.h"

/* Sets `*source` to the profile's own copy, or to NULL. `*field` names the field at fault. */
int json_read_source(const struct json_node *span, struct profile *profile,
		     const struct source **source, struct lines **lines, const char **field,
		     struct error *error);
int json_read_modules(const struct json_node *array, struct profile *profile, struct error *error);

#endif
