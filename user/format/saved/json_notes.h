/* SPDX-License-Identifier: MIT */
/* Writes the parts of a window that are not plain numbers: labels, single calls, and blame. */
#ifndef SPANBPF_FORMAT_SAVED_JSON_NOTES_H
#define SPANBPF_FORMAT_SAVED_JSON_NOTES_H

#include "profile/profile.h"
#include "json/writer.h"

/* Each of these adds members to the open object, or none if it has nothing to write. */
void json_write_kind_and_labels(struct json_writer *json, const struct path *path);
void json_write_labels(struct json_writer *json, const struct words *labels);
void json_write_blame(struct json_writer *json, const struct blame_list *list);
void json_write_culprit(struct json_writer *json, const struct culprit *culprit);
void json_write_id(struct json_writer *json, const struct call *call);
/* Writes all of a path's notes except its slow calls, which have an array of their own. */
void json_write_notes(struct json_writer *json, const struct profile *profile,
		      const struct notes *notes);

/* Writes a whole object. */
void json_write_slow_call(struct json_writer *json, const struct slow_call *slow, size_t span_id);

#endif
