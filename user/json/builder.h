/* SPDX-License-Identifier: MIT */
/*
 * Builds the nodes of one JSON value from the parser's events. The builder owns the nodes and
 * their text, and uses the same memory again for the next value. All zeros is an empty builder.
 */
#ifndef SPANBPF_JSON_BUILDER_H
#define SPANBPF_JSON_BUILDER_H

#include "json/node.h"

struct json_builder {
	struct json_node *nodes; /* the first is the whole value */
	size_t count, capacity;
	char *text;
	size_t text_length, text_capacity;
	const char *key; /* of the node that comes next, or NULL */
	size_t key_length;
	uint32_t open; /* the index of the innermost open array or object, plus 1; or 0 */
};

/* Sets the key of the next node. The builder copies the bytes, here and in json_builder_add. */
int json_builder_set_key(struct json_builder *builder, const void *bytes, size_t length,
			 struct error *error);
/* `bytes` is NULL but for a string or a number. An array or an object stays open. */
int json_builder_add(struct json_builder *builder, enum json_node_type type, const void *bytes,
		     size_t length, size_t line, struct error *error);
/* Closes the innermost array or object. Fails if an object has the same key twice. */
int json_builder_close(struct json_builder *builder, struct error *error);

/* Forgets the nodes, and keeps the memory. */
void json_builder_clear(struct json_builder *builder);
void json_builder_release(struct json_builder *builder);

#endif
