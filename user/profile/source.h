/* SPDX-License-Identifier: MIT */
/* Where the code of a path comes from. */
#ifndef SPANBPF_PROFILE_SOURCE_H
#define SPANBPF_PROFILE_SOURCE_H

#include "base/key_table.h"

#include <stdbool.h>

/* A profile keeps one copy of each distinct source, and its paths point to those. */
struct source {
	/* These distinguish a frame from a sibling of the same name. */
	bool is_inlined, is_kernel;
	const char *build_id; /* in hexadecimal, for a frame that could not be named; or NULL */

	uint64_t address; /* of such a frame, in its module's file */
	const char *file; /* the site of a span, or NULL; of several sites, the first one seen */
	uint32_t line;
};

/* All zeros is an empty set. */
struct source_set {
	KEYED_ARRAY(struct source *) by_hash;
};

/* Returns the set's own copy, with its text repaired; or NULL on failure. */
const struct source *source_set_add(struct source_set *set, const struct source *source,
				    struct error *error);
void source_set_release(struct source_set *set);

/* In these, NULL is a source that says nothing. */

/* A hash of the members that distinguish siblings. It is 0 if the source has none of them. */
uint64_t source_identity(const struct source *source);
/* Returns " [inlined]", " [kernel]" or "", to follow a name. */
const char *source_mark(const struct source *source);

static inline bool source_is_inlined(const struct source *source)
{
	return source && source->is_inlined;
}

#endif
