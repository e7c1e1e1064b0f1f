/* SPDX-License-Identifier: MIT */
/*
 * An immutable list of UTF-8 strings, such as the names along a path, or the keys and values of
 * labels. NULL is the empty list. The reference count is not atomic, so only one thread at a time
 * may add or drop references.
 */
#ifndef SPANBPF_BASE_WORDS_H
#define SPANBPF_BASE_WORDS_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct words {
	size_t references;
	uint64_t hash;
	size_t count, bytes;
	char text[]; /* the strings one after another, each with its NUL */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `word` */
#define words_for_each(word, words) \
	for (const char *word = words_first(words); word; word = words_next(words, word))
/* NOLINTEND(bugprone-macro-parentheses) */

const char *words_first(const struct words *words);
const char *words_next(const struct words *words, const char *word);
/* Returns "" for the empty list. */
const char *words_last(const struct words *words);
size_t words_count(const struct words *words);

/*
 * Makes a list with one more string, stores it in `*words`, and drops the reference to the old
 * list. The bytes need not be UTF-8 or end in NUL.
 */
int words_append(struct words **words, const char *bytes, size_t length, struct error *error);

/* These add and drop a reference, and both accept NULL. Dropping the last one frees the list. */
struct words *words_hold(struct words *words);
void words_drop(struct words *words);
bool words_equal(const struct words *first, const struct words *second);

struct words_text {
	char text[256];
};

/* Joins the strings as "a > b > c". If that is too long, its start is replaced by "...". */
struct words_text words_spell(const struct words *words);

#endif
