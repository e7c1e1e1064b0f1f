/* SPDX-License-Identifier: MIT */
/* Function names as people write them, from the mangled symbols of C++ and Rust. */
#ifndef SPANBPF_CODE_FILES_DEMANGLE_H
#define SPANBPF_CODE_FILES_DEMANGLE_H

#include <stdbool.h>

/* The next three functions return text that the caller frees, or NULL if there is no memory. */

/*
 * Returns "int ns::Table<int>::find<char>(char) const", or a C name. A symbol's version is dropped.
 */
char *demangle_whole(const char *symbol);
/* Returns "ns::Table<int>::find<char>", with any suffix from the compiler, such as ".isra.0". */
char *demangle_short(const char *symbol);
/* The same, but "@plt" is kept. */
char *demangle_label(const char *label);

/* Whether it is a C++ symbol that libiberty cannot read, as are many with C++20's constraints. */
bool demangle_is_refused(const char *symbol);

/*
 * Whether a glob matches the symbol or its short name. The glob may leave out the suffix, the
 * template arguments and leading namespaces, and it may add the parameters.
 */
bool demangle_matches(const char *glob, const char *symbol);

#endif
