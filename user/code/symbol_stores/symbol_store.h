/* SPDX-License-Identifier: MIT */
/* Names the addresses that a saved profile could not, from some directories or else from
 * debuginfod. */
#ifndef SPANBPF_CODE_SYMBOL_STORES_SYMBOL_STORE_H
#define SPANBPF_CODE_SYMBOL_STORES_SYMBOL_STORE_H

#include "base/array.h"
#include "profile/reframe.h"

struct symbol_store;

struct symbol_store *symbol_store_new(const struct text_list *directories,
				      struct warnings *warnings, struct error *error);
void symbol_store_free(struct symbol_store *store);

/* The result names frames for reframe. Call this for each window, which must outlive its use. */
struct reframing symbol_store_begin(struct symbol_store *store, const struct profile *window);

#endif
