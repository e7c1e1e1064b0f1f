/* SPDX-License-Identifier: MIT */
#include "parse/yaml_tree.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <yaml.h>

/* Aliases can make a small file endless. */
#define DEPTH_MAX 8
#define NODES_MAX 100000
#define TOO_DEEP "it is nested too deeply, or too large; check its aliases"
#define FILE_BYTES_MAX (1 << 20)

struct reading {
	yaml_document_t document;
	json_t *origins; /* NULL if lines are not wanted */
	size_t nodes;
	struct error *error;
};

static json_t *refuse(struct reading *reading, const yaml_node_t *node, const char *why)
{
	error_format(reading->error, "line %zu: %s", node->start_mark.line + 1, why);
	return NULL;
}

static json_t *read_scalar(struct reading *reading, const yaml_node_t *node)
{
	const char *text = (const char *)node->data.scalar.value;
	json_t *value;

	if (node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
	    (!text[0] || strcmp(text, "~") == 0 || strcmp(text, "null") == 0))
		return json_null();
	value = strlen(text) == node->data.scalar.length ? json_string(text) : NULL;
	return value ? value : refuse(reading, node, "the text has a NUL in it; take that out");
}

static json_t *read_node(struct reading *reading, int number, const char *dotted, int depth);

/* NOLINTBEGIN(misc-no-recursion): no deeper than DEPTH_MAX */
static json_t *read_member(struct reading *reading, int number, const char *dotted, const char *key,
			   const yaml_node_t *start, int depth)
{
	char inner[256];

	snprintf(inner, sizeof(inner), "%s%s%s", dotted, dotted[0] ? "." : "", key);
	json_object_set_new(reading->origins, inner,
			    json_integer((json_int_t)start->start_mark.line + 1));
	return read_node(reading, number, inner, depth + 1);
}

static json_t *read_sequence(struct reading *reading, const yaml_node_t *node, const char *dotted,
			     int depth)
{
	json_t *list = json_array();

	for (const yaml_node_item_t *item = node->data.sequence.items.start;
	     item < node->data.sequence.items.top; item++) {
		char key[24];

		snprintf(key, sizeof(key), "%zu", json_array_size(list));
		if (json_array_append_new(
			    list, read_member(reading, *item, dotted, key,
					      yaml_document_get_node(&reading->document, *item),
					      depth))) {
			json_decref(list);
			return NULL;
		}
	}
	return list;
}

static bool is_merge_key(const yaml_node_t *key)
{
	return key->type == YAML_SCALAR_NODE && key->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
	       strcmp((const char *)key->data.scalar.value, "<<") == 0;
}

static bool add_pairs(struct reading *reading, json_t *map, const yaml_node_t *node,
		      const char *dotted, int depth, int merges);

/* `<<` names a mapping, or a list of them, whose keys are added where the map lacks them. */
static bool merge(struct reading *reading, json_t *map, const yaml_node_pair_t *pair,
		  const char *dotted, int depth, int merges)
{
	const yaml_node_t *value = yaml_document_get_node(&reading->document, pair->value);
	bool is_list = value->type == YAML_SEQUENCE_NODE;
	const yaml_node_item_t *item = is_list ? value->data.sequence.items.start : &pair->value;
	const yaml_node_item_t *end = is_list ? value->data.sequence.items.top : item + 1;

	for (; item < end; item++) {
		const yaml_node_t *source = yaml_document_get_node(&reading->document, *item);

		if (source->type != YAML_MAPPING_NODE)
			return refuse(reading,
				      yaml_document_get_node(&reading->document, pair->key),
				      "<< takes a mapping, or a list of them; write <<: *NAME");
		if (merges > DEPTH_MAX || ++reading->nodes > NODES_MAX)
			return refuse(reading, source, TOO_DEEP);
		if (!add_pairs(reading, map, source, dotted, depth, merges + 1))
			return false;
	}
	return true;
}

/* `merges` is how many `<<` have led to this mapping. Its own keys go before those it merges. */
static bool add_pairs(struct reading *reading, json_t *map, const yaml_node_t *node,
		      const char *dotted, int depth, int merges)
{
	const yaml_node_pair_t *start = node->data.mapping.pairs.start,
			       *top = node->data.mapping.pairs.top;

	for (const yaml_node_pair_t *pair = start; pair < top; pair++) {
		const yaml_node_t *key = yaml_document_get_node(&reading->document, pair->key);
		const char *name;

		if (key->type != YAML_SCALAR_NODE)
			return refuse(reading, key, "a key must be a word; write KEY: VALUE");
		if (merges && ++reading->nodes > NODES_MAX)
			return refuse(reading, key, TOO_DEEP);
		name = (const char *)key->data.scalar.value;
		if (is_merge_key(key) || (merges && json_object_get(map, name)))
			continue;
		if (json_object_get(map, name))
			return refuse(reading, key, "this key comes twice; remove one");
		if (json_object_set_new(
			    map, name, read_member(reading, pair->value, dotted, name, key, depth)))
			return false;
	}
	for (const yaml_node_pair_t *pair = start; pair < top; pair++)
		if (is_merge_key(yaml_document_get_node(&reading->document, pair->key)) &&
		    !merge(reading, map, pair, dotted, depth, merges))
			return false;
	return true;
}

static json_t *read_mapping(struct reading *reading, const yaml_node_t *node, const char *dotted,
			    int depth)
{
	json_t *map = json_object();

	if (add_pairs(reading, map, node, dotted, depth, 0))
		return map;
	json_decref(map);
	return NULL;
}

static json_t *read_node(struct reading *reading, int number, const char *dotted, int depth)
{
	const yaml_node_t *node = yaml_document_get_node(&reading->document, number);

	if (depth > DEPTH_MAX || ++reading->nodes > NODES_MAX)
		return refuse(reading, node, TOO_DEEP);
	if (node->type == YAML_SCALAR_NODE)
		return read_scalar(reading, node);
	return (node->type == YAML_SEQUENCE_NODE ? read_sequence : read_mapping)(reading, node,
										 dotted, depth);
}
/* NOLINTEND(misc-no-recursion) */

static int load(yaml_parser_t *parser, yaml_document_t *document, const char *text,
		struct error *error)
{
	size_t line;

	if (yaml_parser_load(parser, document))
		return 0;
	if (parser->error == YAML_MEMORY_ERROR)
		return error_no_memory(error);
	line = parser->problem_mark.line + 1;
	for (size_t index = 0; parser->error == YAML_READER_ERROR && index < parser->problem_offset;
	     index++)
		line += text[index] == '\n';
	return error_set(
		error, "line %zu: %s; %s", line, parser->problem,
		parser->error == YAML_READER_ERROR
			? "save the file as UTF-8"
			: "write YAML, indented with spaces, and quote a text that has punctuation");
}

static json_t *read_document(const char *text, size_t size, json_t *origins, struct error *error)
{
	struct reading reading = { .origins = origins, .error = error };
	yaml_parser_t parser;
	json_t *tree = NULL;

	(void)error_no_memory(error);
	if (!yaml_parser_initialize(&parser))
		return NULL;
	yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
	for (bool more = true; more;) {
		const yaml_node_t *root;
		json_t *next = NULL;

		more = load(&parser, &reading.document, text, error) == 0;
		root = more ? yaml_document_get_root_node(&reading.document) : NULL;
		if (more && !root)
			next = tree ? json_incref(tree) : json_object();
		else if (root)
			next = tree ? refuse(&reading, root,
					     "a second document begins; keep to one")
				    : read_node(&reading, 1, "", 0);
		if (more)
			yaml_document_delete(&reading.document);
		json_decref(tree);
		tree = next;
		more = root && tree;
	}
	yaml_parser_delete(&parser);
	return tree;
}

json_t *yaml_tree_from_text(const char *text, struct error *error)
{
	return read_document(text, strlen(text), NULL, error);
}

json_t *yaml_tree_from_file(struct origins *origins, struct error *error)
{
	FILE *file = fopen(origins->path, "re");
	char *text = malloc(FILE_BYTES_MAX);
	size_t size = file && text ? fread(text, 1, FILE_BYTES_MAX, file) : 0;
	json_t *tree = NULL;
	struct stat status;

	if (!file || !text || ferror(file) || fstat(fileno(file), &status) != 0) {
		error_format_errno(error, "read %s", origins->path);
	} else if (S_ISREG(status.st_mode) && (status.st_mode & S_IWOTH)) {
		error_format(error, "anyone can write %s, which root acts on; chmod o-w it",
			     origins->path);
	} else if (size == FILE_BYTES_MAX) {
		error_format(error, "%s is over 1 MiB; name the right YAML file", origins->path);
	} else {
		tree = read_document(text, size, origins->by_key, error);
		if (!tree)
			error_format_prefix(error, "%s", origins->path);
	}
	if (file)
		fclose(file);
	free(text);
	return tree;
}

json_t *yaml_tree_spell_out(json_t *tree, const char *first_key)
{
	if (json_is_string(tree))
		return json_pack("{so}", first_key, tree);
	return !tree || json_is_null(tree) ? json_object() : tree;
}
