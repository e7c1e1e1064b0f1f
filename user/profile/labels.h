/* SPDX-License-Identifier: MIT */
/* A set of labels is a `struct words` in which keys and values alternate, sorted by key. */
#ifndef SPANBPF_PROFILE_LABELS_H
#define SPANBPF_PROFILE_LABELS_H

#include "base/words.h"

#define LABELS_MAX 512U /* as many as a thread can have open */

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `key` */
#define labels_for_each(key, labels) \
	for (const char *key = words_first(labels); key; key = words_next(labels, label_value(key)))
/* NOLINTEND(bugprone-macro-parentheses) */

static inline const char *label_value(const char *key)
{
	return key + strlen(key) + 1;
}

/* Returns the key's value, or NULL. */
const char *labels_find(const struct words *labels, const char *key);
/* Replaces `*labels` by a new set in which the key has the given value. */
int labels_set(struct words **labels, const char *key_bytes, size_t key_length,
	       const char *value_bytes, size_t value_length, struct error *error);

/*
 * Joins the prefix and the key into a name that Prometheus and Pyroscope accept. Every byte but an
 * ASCII letter or digit becomes an underscore.
 */
void label_portable_name(char *name, size_t size, const char *prefix, const char *key);

#endif
