/* SPDX-License-Identifier: MIT */
/*
 * Reads the fields of a window other than its spans and slow calls. They are kept as nodes until
 * their object has ended, because in an object that has no "spans" they mean something else.
 */
#ifndef SPANBPF_FORMAT_READ_JSON_METADATA_H
#define SPANBPF_FORMAT_READ_JSON_METADATA_H

#include "profile/profile.h"
#include "json/node.h"

#define JSON_METADATA_FIELDS 10

/* It owns the nodes. All zeros means that no field has been seen. */
struct json_metadata {
	struct json_node *fields[JSON_METADATA_FIELDS];
};

bool json_metadata_has_key(const char *key);
/* Keeps a copy of a member whose key json_metadata_has_key accepts. */
int json_metadata_keep(struct json_metadata *metadata, const struct json_node *member,
		       struct error *error);

/* Fails if the window says that a later release wrote it, in a form that this one cannot read. */
int json_metadata_check_version(const struct json_metadata *metadata, struct error *error);
/* Checks each field, the version first, and stores it in the profile. */
int json_metadata_apply(const struct json_metadata *metadata, struct profile *profile,
			struct error *error);

void json_metadata_release(struct json_metadata *metadata);

#endif
