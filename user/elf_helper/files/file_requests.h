/* SPDX-License-Identifier: MIT */
/*
 * The helper can open no file, but DWARF may be spread over several, and libdw opens those of split
 * DWARF by itself. So the sandbox turns an attempt to open a file into a request to the loader.
 */
#ifndef SPANBPF_ELF_HELPER_FILES_FILE_REQUESTS_H
#define SPANBPF_ELF_HELPER_FILES_FILE_REQUESTS_H

#include <stdbool.h>

/* Call this before the sandbox closes. Returns false on failure. */
bool file_requests_prepare(void);
/* While they are not allowed, an attempt fails with EPERM. No answer may be half written. */
void file_requests_allow(bool are_allowed);
/* Until this is called with -1, an attempt to open a .dwo file gets a copy of that descriptor. */
void file_requests_stand_in(int descriptor);

#endif
