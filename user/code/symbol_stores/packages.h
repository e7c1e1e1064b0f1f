/* SPDX-License-Identifier: MIT */
/* Unpacks Debian packages into a temporary directory, with dpkg-deb. */
#ifndef SPANBPF_CODE_SYMBOL_STORES_PACKAGES_H
#define SPANBPF_CODE_SYMBOL_STORES_PACKAGES_H

#include "base/error.h"

/*
 * Returns the directory with the package's files, which the caller frees; or NULL. It is inside
 * `*scratch`, which is made if it is NULL.
 */
char *package_unpack(const char *package, char **scratch, struct error *error);
/* Removes all that was unpacked, and frees the name. */
void packages_remove_scratch(char *scratch);

#endif
