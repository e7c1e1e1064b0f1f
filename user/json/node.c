/* SPDX-License-Identifier: MIT */
#include "json/node.h"

#include <stdlib.h>
#include <string.h>

/* This many decimal digits always fit in an int64_t. */
#define SHORT_INTEGER_DIGITS 18

const struct json_node *json_member(const struct json_node *object, const char *key)
{
	size_t length = strlen(key);

	if (!json_is(object, JSON_NODE_OBJECT))
		return NULL;
	json_for_each(member, object)
		if (member->key_length == length && member->key[0] == key[0] &&
		    memcmp(member->key, key, length) == 0)
			return member;
	return NULL;
}

quantity json_quantity(const struct json_node *node)
{
	int64_t whole = 0;
	size_t digits = 0;

	if (!json_is(node, JSON_NODE_NUMBER))
		return 0;
	/* Nearly every number in a profile is a short integer, for which strtold is slow. */
	for (; digits < SHORT_INTEGER_DIGITS && (unsigned int)(node->text[digits] - '0') <= 9;
	     digits++)
		whole = 10 * whole + (node->text[digits] - '0');
	if (digits == node->length)
		return whole;
	if (strpbrk(node->text, ".eE"))
		return strtod(node->text, NULL);
	return strtold(node->text, NULL) + 0; /* adding 0 turns "-0" into 0 */
}

static const char *copy_text(char **room, const char *text, size_t length)
{
	char *copy = *room;

	if (!text)
		return NULL;
	*room = mempcpy(copy, text, length + 1);
	return copy;
}

struct json_node *json_node_copy(const struct json_node *node, struct error *error)
{
	size_t bytes = node->size * sizeof(*node);
	struct json_node *copy;
	char *room;

	for (size_t index = 0; index < node->size; index++)
		bytes += node[index].key_length + 1 +
			 (node[index].text ? node[index].length + 1 : 0);
	copy = malloc(bytes);
	if (!copy) {
		(void)error_no_memory(error);
		return NULL;
	}
	room = (char *)(copy + node->size);
	for (size_t index = 0; index < node->size; index++) {
		copy[index] = node[index];
		copy[index].key = copy_text(&room, node[index].key, node[index].key_length);
		copy[index].text = copy_text(&room, node[index].text, node[index].length);
	}
	return copy;
}
