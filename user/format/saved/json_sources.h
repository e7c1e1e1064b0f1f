/* SPDX-License-Identifier: MIT */
/* Writes where a window's code comes from: sites, lines, modules and the addresses with no name. */
#ifndef SPANBPF_FORMAT_SAVED_JSON_SOURCES_H
#define SPANBPF_FORMAT_SAVED_JSON_SOURCES_H

#include "profile/profile.h"
#include "json/writer.h"

/* Each of these adds members to the open object, or none if it has nothing to write. */
void json_write_source(struct json_writer *json, const struct path *path);
void json_write_modules(struct json_writer *json, const struct profile *profile);

#endif
