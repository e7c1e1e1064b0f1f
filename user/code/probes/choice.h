/* SPDX-License-Identifier: MIT */
/*
 * Decides which functions --func, --include and --exclude mean. A pattern is GLOB or LIBRARY:GLOB.
 * A glob of --func with no library means the executable. If nothing there matches, and the glob
 * does not start with a wildcard, it means the libraries.
 */
#ifndef SPANBPF_CODE_CHOICE_H
#define SPANBPF_CODE_CHOICE_H

#include "code/files/symbols.h"
#include "parse/probe_rules.h"

/* One file of a program. */
struct choice_file {
	const char *path;
	const struct symbols *symbols;
	bool is_executable;
};

/* Returns true if the pattern could match in that file, whose symbols must then be read. */
bool choice_may_search(const char *pattern, const char *path, bool is_executable,
		       const struct symbols *executable);

/* Returns true if the pattern of --func matches this function, and no --exclude does. */
bool choice_probes(const struct probe_choice *choice, const char *pattern,
		   const struct choice_file *file, const struct symbol *symbol);
/* Returns true if a function of -finstrument-functions is shown. `symbol` is its mangled name. */
bool choice_shows(const struct probe_choice *choice, const char *path, const char *symbol);

/* Returns true, and says why it is not probed, if the pattern matches an indirect function. */
bool choice_is_indirect(const char *pattern, const struct choice_file *file, struct error *why);
/* Says why a pattern matched nothing in these files, of which the first is the executable. */
int choice_explain(const struct probe_choice *choice, const char *pattern,
		   const struct choice_file *files, size_t count, struct error *error);

#endif
