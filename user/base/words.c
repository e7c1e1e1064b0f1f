/* SPDX-License-Identifier: MIT */
#include "base/words.h"

#include "base/text.h"

#include <spanbpf/key.h>
#include <stdio.h>
#include <stdlib.h>

#define SEPARATOR " > "
#define ELLIPSIS "..."

const char *words_first(const struct words *words)
{
	return words ? words->text : NULL;
}

const char *words_next(const struct words *words, const char *word)
{
	word += strlen(word) + 1;
	return word < words->text + words->bytes ? word : NULL;
}

const char *words_last(const struct words *words)
{
	const char *end = words ? memrchr(words->text, '\0', words->bytes - 1) : NULL;

	return end ? end + 1 : words ? words->text : "";
}

size_t words_count(const struct words *words)
{
	return words ? words->count : 0;
}

int words_append(struct words **words, const char *bytes, size_t length, struct error *error)
{
	size_t old_bytes = *words ? (*words)->bytes : 0;
	size_t room = (text_is_ascii(bytes, length) ? length : 4 * length) + 1;
	struct words *longer = malloc(sizeof(*longer) + old_bytes + room);

	if (!longer)
		return error_no_memory(error);
	if (*words)
		memcpy(longer->text, (*words)->text, old_bytes);
	longer->bytes = old_bytes + text_repair(longer->text + old_bytes, bytes, length) + 1;
	longer->text[longer->bytes - 1] = '\0';
	longer->references = 1;
	longer->count = words_count(*words) + 1;
	longer->hash = path_key(*words ? (*words)->hash : 0,
				name_hash(longer->text + old_bytes, longer->bytes - old_bytes));
	words_drop(*words);
	*words = longer;
	return 0;
}

struct words *words_hold(struct words *words)
{
	if (words)
		words->references++;
	return words;
}

void words_drop(struct words *words)
{
	if (words && --words->references == 0)
		free(words);
}

bool words_equal(const struct words *first, const struct words *second)
{
	return first == second ||
	       (first && second && first->hash == second->hash && first->bytes == second->bytes &&
		memcmp(first->text, second->text, first->bytes) == 0);
}

struct words_text words_spell(const struct words *words)
{
	struct words_text result = { "" };
	size_t rest = words ? words->bytes + (words->count - 1) * (strlen(SEPARATOR) - 1) : 0;
	size_t length = 0;

	words_for_each(word, words) {
		bool fits = rest + strlen(ELLIPSIS SEPARATOR) <= sizeof(result.text);

		rest -= strlen(word) + strlen(SEPARATOR);
		if (!fits && words_next(words, word))
			length = (size_t)snprintf(result.text, sizeof(result.text), ELLIPSIS);
		else
			length += (size_t)snprintf(result.text + length,
						   sizeof(result.text) - length, "%s%s",
						   word == words->text ? "" : SEPARATOR, word);
	}
	return result;
}
