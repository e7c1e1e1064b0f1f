/* SPDX-License-Identifier: MIT */
/* Finds and adds a profile's paths. These functions are declared in profile.h. */
#include "base/array.h"
#include "base/text.h"
#include "profile/labels.h"
#include "profile/profile.h"

#include <spanbpf/key.h>

const char *const path_kind_names[PATH_KINDS] = { "span",    "wait",  "record",
						  "syscall", "frame", "group" };

struct path_identity path_identity(const struct path *path)
{
	return (struct path_identity){ path->name, strlen(path->name), path->kind, path->labels,
				       path->source };
}

static uint64_t key_of(const struct profile *profile, uint32_t parent,
		       const struct path_identity *identity)
{
	return path_key(profile->paths[parent].key,
			name_hash(identity->bytes, identity->length) + identity->kind +
				source_identity(identity->source) +
				(identity->labels ? identity->labels->hash : 0));
}

static bool is_child(const struct path *path, uint32_t parent, const struct path_identity *identity)
{
	return path->parent == parent && path->kind == identity->kind &&
	       strnlen(path->name, identity->length + 1) == identity->length &&
	       memcmp(path->name, identity->bytes, identity->length) == 0 &&
	       words_equal(path->labels, identity->labels) &&
	       source_identity(path->source) == source_identity(identity->source);
}

static uint32_t find(const struct profile *profile, uint32_t parent,
		     const struct path_identity *identity, uint64_t key)
{
	size_t cursor = 0;
	uint32_t index;

	while ((index = key_table_next(&profile->by_key, key, &cursor)))
		if (is_child(&profile->paths[index], parent, identity))
			break;
	return index;
}

static void write_title(FILE *out, const struct path *path, const struct words *outer_labels)
{
	bool any = false;

	if (path->kind == PATH_SYSCALL)
		fprintf(out, "[syscall %s]", path->name);
	else if (path->kind == PATH_SPAN || path->kind == PATH_FRAME)
		fputs(path->name, out);
	else
		fprintf(out, "%s [%s]", path->name, path_kind_names[path->kind]);
	labels_for_each(key, path->labels) {
		const char *outer = labels_find(outer_labels, key);

		if (outer && strcmp(outer, label_value(key)) == 0)
			continue;
		fprintf(out, "%s%s=%s", any ? ", " : " {", key, label_value(key));
		any = true;
	}
	fputs(any ? "}" : "", out);
}

/*
 * Returns the path's own name if that is its whole title, otherwise a new string; NULL on failure.
 */
static char *make_title(const struct path *path, const struct words *outer_labels)
{
	char *title = NULL;
	size_t size;
	FILE *out;

	if (path->kind == PATH_GROUP || ((path->kind == PATH_SPAN || path->kind == PATH_FRAME) &&
					 words_equal(path->labels, outer_labels)))
		return path->name;
	out = open_memstream(&title, &size);
	if (out)
		write_title(out, path, outer_labels);
	if (out && fclose(out) == 0)
		return title;
	free(title);
	return NULL;
}

/* `name` is the string that `identity` points to. On success, the new path owns it. */
static int append(struct profile *profile, uint32_t parent, const struct path_identity *identity,
		  uint64_t key, char *name, struct error *error)
{
	uint32_t index = (uint32_t)profile->path_count;
	const struct source *source =
		identity->source ? source_set_add(&profile->sources, identity->source, error)
				 : NULL;
	struct path *above, *path;

	if (identity->source && !source)
		return -1;
	if (index > PROFILE_PATHS_MAX)
		return error_set(error, "more than %u paths; use fewer distinct span names",
				 PROFILE_PATHS_MAX);
	if (profile->paths[parent].depth >= PROFILE_DEPTH_MAX)
		return error_set(error, "spans are nested more than %u deep; cut the deepest",
				 PROFILE_DEPTH_MAX);
	if (array_reserve(profile->paths, profile->path_capacity, index + 1, error))
		return -1;
	above = &profile->paths[parent];
	path = &profile->paths[index];
	*path = (struct path){
		.name = name,
		.labels = identity->labels,
		.source = source,
		.kind = identity->kind,
		.key = key,
		.parent = parent,
		.next_sibling = above->first_child,
		.depth = above->depth + 1,
	};
	path->title = make_title(path, above->labels);
	if (!path->title || key_table_add(&profile->by_key, path->key, index, error)) {
		free(path->title == name ? NULL : path->title);
		return error_no_memory(error);
	}
	words_hold(path->labels);
	above->first_child = index;
	above->child_count++;
	above->span_count += path->kind != PATH_FRAME && path->kind != PATH_SYSCALL;
	profile->path_count++;
	return 0;
}

static uint32_t find_or_add(struct profile *profile, uint32_t parent, struct path_identity identity,
			    struct error *error)
{
	uint64_t key = key_of(profile, parent, &identity);
	uint32_t index = find(profile, parent, &identity, key);
	size_t length = identity.length;
	char *name;

	if (index)
		return index;
	name = text_repaired_copy(identity.bytes, length, error);
	if (!name)
		return 0;
	identity.bytes = name;
	identity.length = strlen(name);
	if (identity.length != length) {
		key = key_of(profile, parent, &identity);
		index = find(profile, parent, &identity, key);
	}
	if (!index && append(profile, parent, &identity, key, name, error) == 0)
		return (uint32_t)profile->path_count - 1;
	free(name);
	return index;
}

/* A span that was first seen on an idle thread's stack learns its site later. */
uint32_t profile_child_at(struct profile *profile, uint32_t parent, struct path_identity identity,
			  uint32_t guess, struct error *error)
{
	bool is_right = guess && guess < profile->path_count &&
			is_child(&profile->paths[guess], parent, &identity);
	uint32_t index = is_right ? guess : find_or_add(profile, parent, identity, error);
	struct path *path = &profile->paths[index];

	if (!index || path->source || !identity.source)
		return index;
	path->source = source_set_add(&profile->sources, identity.source, error);
	return path->source ? index : 0;
}

uint32_t profile_child_as(struct profile *profile, uint32_t parent, struct path_identity identity,
			  struct error *error)
{
	return profile_child_at(profile, parent, identity, 0, error);
}

uint32_t profile_child(struct profile *profile, uint32_t parent, const char *bytes, size_t length,
		       struct error *error)
{
	struct path_identity identity = { bytes, length, PATH_SPAN, profile->paths[parent].labels,
					  NULL };

	return profile_child_as(profile, parent, identity, error);
}

bool profile_same_but_for_labels(const struct profile *profile, uint32_t first, uint32_t second)
{
	const struct path *paths = profile->paths;

	for (; first != second; first = paths[first].parent, second = paths[second].parent) {
		if (!first || !second || paths[first].kind != paths[second].kind)
			return false;
		if (paths[first].kind != PATH_GROUP &&
		    strcmp(paths[first].name, paths[second].name) != 0)
			return false;
	}
	return true;
}
