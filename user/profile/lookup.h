/* SPDX-License-Identifier: MIT */
/* Paths as people write them: `a.b.c`, where names may hold dots, or `a;b;c`. */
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
/* The path that `text` spells, or the only one that ends with it, labels aside; 0 on failure. */
uint32_t lookup_one(const struct profile *profile, const char *text, struct error *error);
/* Fails, with the paths that are nearest to `text`. */
int lookup_suggest(const struct profile *profile, const char *text, struct error *error);
/* As much of the end of "a.b.c" as fits. */
struct path_text lookup_spell(const struct profile *profile, uint32_t index);
/* As much of the end of "a > b {key=value} > c" as fits. */
struct path_text lookup_title(const struct profile *profile, uint32_t index);

#endif
