/* SPDX-License-Identifier: MIT */
/* The JSON of what is not a plain number: labels, single calls, and what blocked them. */
#ifndef SPANBPF_FORMAT_SAVED_JSON_NOTES_H
#define SPANBPF_FORMAT_SAVED_JSON_NOTES_H

#include "profile/profile.h"

#include <jansson.h>
#include <stdio.h>

/* Each writer but the last starts with a comma, and writes nothing if it has nothing to say. */
void json_write_field(FILE *out, const char *name, quantity value);
void json_write_kind_and_labels(FILE *out, const struct path *path);
void json_write_labels(FILE *out, const struct words *labels);
void json_write_blame(FILE *out, const struct blame_list *list);
void json_write_id(FILE *out, const struct call *call);
/* All but the slow calls. */
void json_write_notes(FILE *out, const struct profile *profile, const struct notes *notes);
/* A whole object. */
void json_write_slow_call(FILE *out, const struct slow_call *slow, size_t span_id);

/* On failure, `*field` is the one at fault. The caller releases the results even then. */
int json_read_kind_and_labels(const json_t *span, struct path_identity *identity,
			      const char **field, struct error *error);
/* A call that has no PID of its own is given 0. */
int json_read_notes(const json_t *span, struct notes **notes, const char **field,
		    struct error *error);
int json_read_slow_call(const json_t *object, struct slow_call *slow, int64_t *span_id,
			struct error *error);

#endif
