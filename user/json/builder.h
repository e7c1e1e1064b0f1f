/* SPDX-License-Identifier: MIT */
/*
 * Builds the nodes of one JSON value from the parser's events. The builder owns the nodes and
 * their text, and uses the same memory again for the next value. All zeros is an empty builder.
 */
#ifndef SPANBPF_JSON_BUILDER_H
#define SPANBPF_JSON_BUILDER_H

#include "base/array.h"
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

int json_builder_grow_text(struct json_builder *builder, size_t wanted, struct error *error);

/* These run for every token, and so are inline. */
static inline const char *json_builder_keep_text(struct json_builder *builder, const void *bytes,
						 size_t length, struct error *error)
{
	size_t start = builder->text_length, end = start + length + 1;

	if (end > builder->text_capacity && json_builder_grow_text(builder, end, error))
		return NULL;
	memcpy(builder->text + start, bytes, length);
	builder->text[start + length] = '\0';
	builder->text_length = end;
	return builder->text + start;
}

/* Sets the key of the next node. The builder copies the bytes, here and in json_builder_add. */
static inline int json_builder_set_key(struct json_builder *builder, const void *bytes,
				       size_t length, struct error *error)
{
	builder->key = json_builder_keep_text(builder, bytes, length, error);
	builder->key_length = length;
	return builder->key ? 0 : -1;
}

/* This many decimal digits always fit in an int64_t. */
#define JSON_SHORT_DIGITS 18

/* Returns -1 unless the number is a short integer. */
static inline int64_t json_builder_read_short(const char *digits, size_t length)
{
	int64_t whole = 0;

	if (length > JSON_SHORT_DIGITS)
		return -1;
	for (size_t index = 0; index < length; index++) {
		unsigned int digit = (unsigned int)(digits[index] - '0');

		if (digit > 9)
			return -1;
		whole = 10 * whole + digit;
	}
	return whole;
}

/*
 * `bytes` is NULL but for a string or a number. An array or an object stays open, and meanwhile its
 * `size` holds the builder's `open` for its parent.
 */
static inline int json_builder_add(struct json_builder *builder, enum json_node_type type,
				   const void *bytes, size_t length, size_t line,
				   struct error *error)
{
	int64_t whole = type == JSON_NODE_NUMBER ? json_builder_read_short(bytes, length) : 0;
	bool has_text = type == JSON_NODE_STRING || whole < 0;
	const char *text = has_text ? json_builder_keep_text(builder, bytes, length, error) : NULL;
	bool opens = type >= JSON_NODE_ARRAY;

	if ((has_text && !text) ||
	    array_reserve(builder->nodes, builder->capacity, builder->count + 1, error))
		return -1;
	builder->nodes[builder->count++] = (struct json_node){
		.key = builder->key,
		.text = text,
		.whole = whole,
		.line = line,
		.key_length = (uint32_t)builder->key_length,
		.length = (uint32_t)length,
		.size = opens ? builder->open : 1,
		.type = type,
	};
	builder->key = NULL;
	builder->key_length = 0;
	if (builder->open)
		builder->nodes[builder->open - 1].length++;
	if (opens)
		builder->open = (uint32_t)builder->count;
	return 0;
}

/* Closes the innermost array or object. Fails if an object has the same key twice. */
int json_builder_close(struct json_builder *builder, struct error *error);

/* Forgets the nodes, and keeps the memory. */
void json_builder_clear(struct json_builder *builder);
void json_builder_release(struct json_builder *builder);

#endif
