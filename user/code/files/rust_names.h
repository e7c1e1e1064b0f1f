/* SPDX-License-Identifier: MIT */
/* Rust's two manglings: the legacy one, which looks like C++'s and ends in a hash, and v0. */
#ifndef SPANBPF_CODE_FILES_RUST_NAMES_H
#define SPANBPF_CODE_FILES_RUST_NAMES_H

#include <stdbool.h>

bool rust_is_mangled(const char *symbol);
/* Returns a name with no hash, which the caller frees; or NULL if the symbol is not Rust's. */
char *rust_demangle_name(const char *symbol);

#endif
