/* SPDX-License-Identifier: MIT */
/*
 * Which functions --func, --include and --exclude mean. A pattern is GLOB or LIBRARY:GLOB. Alone, a
 * glob of --func is for the executable; if that has no match, and it does not start with a
 * wildcard, it is for the libraries.
 */
#ifndef SPANBPF_CODE_CHOICE_H
#define SPANBPF_CODE_CHOICE_H

#include "base/array.h"
#include "code/files/symbols.h"

struct function_choice {
	struct text_list probed, included, excluded;
};

/* One file of a program. */
struct choice_file {
	const char *path;
	const struct symbols *symbols;
	bool is_executable;
};

/* Whether --func could mean anything in a file, so that its symbols are needed. */
bool choice_may_search(const char *pattern, const char *path, bool is_executable,
		       const struct symbols *executable);

/* Whether a pattern of --func means this function, and --exclude spares it. */
bool choice_probes(const struct function_choice *choice, const char *pattern,
		   const struct choice_file *file, const struct symbol *symbol);
/* For a function of -finstrument-functions. `symbol` is its raw name. */
bool choice_shows(const struct function_choice *choice, const char *path, const char *symbol);

/* Says why a pattern matched nothing in these files, of which the first is the executable. */
int choice_explain(const struct function_choice *choice, const char *pattern,
		   const struct choice_file *files, size_t count, struct error *error);

#endif
