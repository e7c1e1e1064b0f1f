/* SPDX-License-Identifier: MIT */
/*
 * A list of UTF-8 texts that never changes, shared by counting its holders: the names along a
 * path, or labels' keys and values. NULL is the empty list.
 */
#ifndef SPANBPF_BASE_WORDS_H
#define SPANBPF_BASE_WORDS_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct words {
	size_t holders;
	uint64_t hash;
	size_t count, bytes;
	char text[]; /* each word, and its NUL */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `word` */
#define words_for_each(word, words) \
	for (const char *word = words_first(words); word; word = words_next(words, word))
/* NOLINTEND(bugprone-macro-parentheses) */

const char *words_first(const struct words *words);
const char *words_next(const struct words *words, const char *word);
/* "" if there is none. */
const char *words_last(const struct words *words);
size_t words_count(const struct words *words);

/* Replaces `*words` by a list with one more. The bytes need not be UTF-8 or end in NUL. */
int words_append(struct words **words, const char *bytes, size_t length, struct error *error);

struct words *words_hold(struct words *words);
void words_drop(struct words *words);
bool words_equal(const struct words *first, const struct words *second);

struct words_text {
	char text[256];
};

/* "a > b > c", or as much of its end as fits. */
struct words_text words_spell(const struct words *words);

#endif
