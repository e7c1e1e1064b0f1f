/* SPDX-License-Identifier: MIT */
/*
 * Reads the parts of a saved window that are not plain numbers: kinds, labels, single calls, and
 * what blocked them. The caller releases the results, even after a failure. Where there is a
 * `field`, it then names the field at fault.
 */
#ifndef SPANBPF_FORMAT_READ_JSON_NOTES_H
#define SPANBPF_FORMAT_READ_JSON_NOTES_H

#include "profile/profile.h"
#include "json/node.h"

int json_read_kind_and_labels(const struct json_node *span, struct path_identity *identity,
			      const char **field, struct error *error);
/* Reads "slowest", "openCalls" and "blockedBy". A call that has no "pid" is given 0. */
int json_read_notes(const struct json_node *span, struct notes **notes, const char **field,
		    struct error *error);
int json_read_slow_call(const struct json_node *object, struct slow_call *slow, int64_t *span_id,
			struct error *error);

#endif
