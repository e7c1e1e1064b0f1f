/* SPDX-License-Identifier: MIT */
/*
 * Converts between paths and the way that users write them: `a.b.c`, or `a;b;c`. Names may contain
 * dots, so only the second form is never ambiguous.
 */
#ifndef SPANBPF_PROFILE_LOOKUP_H
#define SPANBPF_PROFILE_LOOKUP_H

#include "profile/profile.h"

enum match {
	MATCH_NONE,
	MATCH_ENDING,
	MATCH_WHOLE
};

struct path_text {
	char text[200];
};

enum match lookup_match(const struct profile *profile, uint32_t index, const char *text);
/*
 * Returns the path that `text` spells in full, or else the only path that ends with `text`. Paths
 * that differ only in their labels count as one. Returns 0 on failure.
 */
uint32_t lookup_one(const struct profile *profile, const char *text, struct error *error);
/* Always fails, with a message that suggests the paths that are spelled most like `text`. */
int lookup_suggest(const struct profile *profile, const char *text, struct error *error);
/* The path as "a.b.c". If that is too long, its start is replaced by "...". */
struct path_text lookup_spell(const struct profile *profile, uint32_t index);
/* The path as "a > b {key=value} > c", shortened in the same way. */
struct path_text lookup_title(const struct profile *profile, uint32_t index);

/*
 * Returns the path that a page's address names, or 0. The key has the titles from the outermost,
 * with a `;` between them and a backslash before a title's own `;` or backslash.
 */
uint32_t lookup_key(const struct profile *profile, const char *key);

#endif
