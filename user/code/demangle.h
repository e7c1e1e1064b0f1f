/* SPDX-License-Identifier: MIT */
/* Function names as people write them. */
#ifndef SPANBPF_CODE_DEMANGLE_H
#define SPANBPF_CODE_DEMANGLE_H

#include <stdbool.h>

/* Each returns text that the caller frees, or NULL if there is no memory. */

/* "int ns::Table<int>::find<char>(char) const"; a C name as it is. The version is dropped. */
char *demangle_whole(const char *symbol);
/* "ns::Table<int>::find<char>", with any suffix of the compiler's, such as ".isra.0". */
char *demangle_short(const char *symbol);

/* Whether a glob matches either of those or the symbol, or does without templates or namespaces. */
bool demangle_matches(const char *glob, const char *symbol);

#endif
