/* SPDX-License-Identifier: MIT */
#include "json/node.h"

#include <stdlib.h>
#include <string.h>

quantity json_quantity(const struct json_node *node)
{
	int64_t whole = json_short_integer(node);

	if (whole >= 0 || !json_is(node, JSON_NODE_NUMBER))
		return whole >= 0 ? whole : 0;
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
