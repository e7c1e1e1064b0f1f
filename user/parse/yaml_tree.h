/* SPDX-License-Identifier: MIT */
/* Reads YAML into a tree of maps, lists and texts. Only the schema knows what a text means. */
#ifndef SPANBPF_PARSE_YAML_TREE_H
#define SPANBPF_PARSE_YAML_TREE_H

#include "parse/origins.h"

/* Both return NULL on failure. The first reads origins->path, and records the line of each key. */
json_t *yaml_tree_from_file(struct origins *origins, struct error *error);
json_t *yaml_tree_from_text(const char *text, struct error *error);
/*
 * Takes over the tree of a section, and returns it as a map. A text alone is short for a map with
 * only `first_key`, and nothing is short for an empty map. Any other tree is returned as it is.
 */
json_t *yaml_tree_spell_out(json_t *tree, const char *first_key);

#endif
