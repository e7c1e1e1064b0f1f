/* SPDX-License-Identifier: MIT */
/*
 * A package, or .dwp file, holds all the .dwo files of a program's split DWARF. libdw before 0.191
 * reads only single .dwo files. So the helper copies the package, and edits the copy's section
 * headers to cover the parts of one unit just before libdw opens it.
 */
#ifndef SPANBPF_ELF_HELPER_SOURCES_PACKAGE_H
#define SPANBPF_ELF_HELPER_SOURCES_PACKAGE_H

#include <stdint.h>

struct package;

/* Returns NULL unless the file whose DWARF is being added has a package that can be used. */
struct package *package_open(void);
/* Returns a descriptor that stays the package's, and is that unit's .dwo file until the next call;
 * or -1. */
int package_show_unit(const struct package *package, uint64_t unit_id);

#endif
