/* SPDX-License-Identifier: MIT */
/* A place is what one address of code stands for: a function, and those inlined into it there. */
#ifndef SPANBPF_PROFILE_PLACE_H
#define SPANBPF_PROFILE_PLACE_H

#include "profile/lines.h"
#include "profile/source.h"

struct place {
	struct words *module; /* as for profile_add_module, or NULL */
	bool is_runtime;      /* it is part of spanbpf's own runtime */
	size_t count;	      /* at least 1 */
	struct level {
		char *name;
		struct source source; /* the place owns its build id */
		struct source_line line;
	} levels[]; /* from the outermost */
};

/* Returns a place whose levels are all zeros, or NULL on failure. */
struct place *place_new(size_t count, struct error *error);
/* Returns a place that has only a function's name, or NULL on failure. */
struct place *place_named(const char *name, struct error *error);
void place_free(struct place *place);

/*
 * For the outermost frame below a span, which is the function that holds the span. Returns how many
 * of its levels the span stands for: those down to the one that has the span's name, or none.
 */
size_t place_levels_of_span(const struct place *place, const char *span);

#endif
