/* SPDX-License-Identifier: MIT */
/*
 * libdw unpacks a compressed section whole, into memory, and before 0.189 cannot read zstd. So
 * large sections and those of zstd are first unpacked into a temporary file, of which only the
 * pages in use need be in memory. That copy has only the debug sections whose names have one of the
 * `endings`.
 */
#ifndef SPANBPF_ELF_HELPER_SOURCES_UNPACKING_H
#define SPANBPF_ELF_HELPER_SOURCES_UNPACKING_H

/* Returns the descriptor of a copy that may be written to, or -1. */
int unpack_sections(int descriptor, const char *const *endings);
/* Takes over the descriptor. Returns that of a copy, or the same if none is needed or can be made.
 */
int unpack_if_needed(int descriptor, const char *const *endings);

#endif
