/* SPDX-License-Identifier: MIT */
#include "json/builder.h"

#include <stdlib.h>
#include <string.h>

/* A larger object's keys are sorted to find a repeat, as comparing all pairs would be slow. */
#define PAIRWISE_KEYS_MAX 48

static void relocate(const char **pointer, const char *from, const char *to)
{
	if (*pointer)
		*pointer = to + (*pointer - from);
}

int json_builder_grow_text(struct json_builder *builder, size_t wanted, struct error *error)
{
	char *text = malloc(2 * wanted);

	if (!text)
		return error_no_memory(error);
	if (builder->text)
		memcpy(text, builder->text, builder->text_length);
	for (size_t index = 0; index < builder->count; index++) {
		relocate(&builder->nodes[index].key, builder->text, text);
		relocate(&builder->nodes[index].text, builder->text, text);
	}
	relocate(&builder->key, builder->text, text);
	free(builder->text);
	builder->text = text;
	builder->text_capacity = 2 * wanted;
	return 0;
}

static int check_pair(const struct json_node *first, const struct json_node *second,
		      struct error *error)
{
	if (first->key_length != second->key_length || first->key[0] != second->key[0] ||
	    memcmp(first->key, second->key, first->key_length) != 0)
		return 0;
	return error_set(error, "line %zu: \"%.40s\" comes twice in one object; remove one",
			 first->line > second->line ? first->line : second->line, first->key);
}

static int compare_keys(const void *first, const void *second)
{
	return strcmp(((const struct json_node *)first)->key,
		      ((const struct json_node *)second)->key);
}

static int check_many_keys(const struct json_node *object, struct error *error)
{
	struct json_node *sorted = calloc(object->length, sizeof(*sorted));
	size_t count = 0;
	int result = 0;

	if (!sorted)
		return error_no_memory(error);
	json_for_each(member, object)
		sorted[count++] = *member;
	qsort(sorted, count, sizeof(*sorted), compare_keys);
	for (size_t index = 1; result == 0 && index < count; index++)
		result = check_pair(&sorted[index - 1], &sorted[index], error);
	free(sorted);
	return result;
}

/* Sets the object's key_bits. A key is compared with the earlier ones only if one has its bit. */
static int check_keys(struct json_node *object, struct error *error)
{
	bool has_many = object->length > PAIRWISE_KEYS_MAX;
	uint64_t seen = 0;

	json_for_each(member, object) {
		uint64_t bit = json_key_bit(member->key, member->key_length);

		for (const struct json_node *other = object + 1;
		     (seen & bit) && !has_many && other < member; other += other->size)
			if (check_pair(other, member, error))
				return -1;
		seen |= bit;
	}
	object->key_bits = seen;
	return has_many ? check_many_keys(object, error) : 0;
}

int json_builder_close(struct json_builder *builder, struct error *error)
{
	struct json_node *node = &builder->nodes[builder->open - 1];

	builder->open = node->size;
	node->size = (uint32_t)(builder->nodes + builder->count - node);
	return node->type == JSON_NODE_OBJECT ? check_keys(node, error) : 0;
}

void json_builder_clear(struct json_builder *builder)
{
	builder->count = builder->text_length = builder->key_length = builder->open = 0;
	builder->key = NULL;
}

void json_builder_release(struct json_builder *builder)
{
	free(builder->nodes);
	free(builder->text);
	*builder = (struct json_builder){ 0 };
}
