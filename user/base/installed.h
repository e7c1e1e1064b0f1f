/* SPDX-License-Identifier: MIT */
/*
 * Finds the libraries and programs that come with spanbpf. In a build directory they are beside the
 * loader, and after `make install` they are in LIBDIR.
 */
#ifndef SPANBPF_BASE_INSTALLED_H
#define SPANBPF_BASE_INSTALLED_H

#include "base/error.h"

#include <limits.h>

int installed_find(const char *name, char path[PATH_MAX], struct error *error);

#endif
