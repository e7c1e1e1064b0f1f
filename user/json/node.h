/* SPDX-License-Identifier: MIT */
/*
 * A parsed JSON value. The nodes of a value lie in one array, in the order of the text: each
 * array or object is followed by everything inside it. Whoever made the value owns its nodes and
 * their text. The functions here accept NULL for a node, and treat it as a missing value.
 */
#ifndef SPANBPF_JSON_NODE_H
#define SPANBPF_JSON_NODE_H

#include "base/quantity.h"

#include <stddef.h>
#include <string.h>

enum json_node_type {
	JSON_NODE_NULL,
	JSON_NODE_FALSE,
	JSON_NODE_TRUE,
	JSON_NODE_NUMBER,
	JSON_NODE_STRING,
	JSON_NODE_ARRAY,
	JSON_NODE_OBJECT,
};

struct json_node {
	const char *key; /* NULL unless the node is a member of an object */
	/* A string's UTF-8, or a number as it was written; NUL-terminated. NULL for a short
	 * integer. */
	const char *text;
	union {
		int64_t whole;	   /* of a short integer, which has no sign and at most 18 digits */
		uint64_t key_bits; /* of an object: json_key_bit of each member */
	};
	size_t line; /* where the value starts, from 1 */
	uint32_t key_length;
	uint32_t length; /* the bytes in `text`, which may include NULs; or the number of members */
	uint32_t size;	 /* in nodes: this node and all that are inside it */
	enum json_node_type type;
};

/* Visits the members of an array or an object. Any other node has none. */
/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `member` */
#define json_for_each(member, parent)                                         \
	for (const struct json_node *member = (parent) ? (parent) + 1 : NULL; \
	     member && member < (parent) + (parent)->size; member += member->size)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline bool json_is(const struct json_node *node, enum json_node_type type)
{
	return node && node->type == type;
}

/* NULL unless the node is a string. */
static inline const char *json_text(const struct json_node *node)
{
	return json_is(node, JSON_NODE_STRING) ? node->text : NULL;
}

/* The number of members; 0 unless the node is an array or an object. */
static inline size_t json_count(const struct json_node *node)
{
	return node && node->type >= JSON_NODE_ARRAY ? node->length : 0;
}

static inline bool json_has_key(const struct json_node *member, const char *key, size_t length)
{
	return member->key_length == length && memcmp(member->key, key, length) == 0;
}

/* Most fields of a span are missing, and this bit tells that with no search. */
static inline uint64_t json_key_bit(const char *key, size_t length)
{
	return 1ULL << ((unsigned char)key[0] + 7 * length) % 64;
}

/* NULL unless the node is an object that has this key. */
static inline const struct json_node *json_member(const struct json_node *object, const char *key)
{
	size_t length = strlen(key);

	if (!json_is(object, JSON_NODE_OBJECT) || !(object->key_bits & json_key_bit(key, length)))
		return NULL;
	json_for_each(member, object)
		if (json_has_key(member, key, length))
			return member;
	return NULL;
}

/* Nearly every number in a profile is one, and needs no strtold. Returns -1 for any other node. */
static inline int64_t json_short_integer(const struct json_node *node)
{
	return json_is(node, JSON_NODE_NUMBER) && !node->text ? node->whole : -1;
}

/* 0 unless the node is a number. Every 64-bit integer is exact; a fraction is read as a double. */
quantity json_quantity(const struct json_node *node);

/* Copies a value and its text into one allocation, which the caller frees. NULL on failure. */
struct json_node *json_node_copy(const struct json_node *node, struct error *error);

#endif
