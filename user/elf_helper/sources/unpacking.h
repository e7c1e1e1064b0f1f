/* SPDX-License-Identifier: MIT */
/* libdw unpacks a compressed section whole, into memory. So large ones are first unpacked into a
 * temporary file, of which only the pages in use need be in memory. */
#ifndef SPANBPF_ELF_HELPER_SOURCES_UNPACKING_H
#define SPANBPF_ELF_HELPER_SOURCES_UNPACKING_H

/*
 * Takes over the descriptor. Returns that of a copy with only the debug sections whose names have
 * those endings, or the same descriptor if no copy is needed or can be made.
 */
int unpack_if_large(int descriptor, const char *const *endings);

#endif
