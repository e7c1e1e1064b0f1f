/* SPDX-License-Identifier: MIT */
#include "profile/source.h"

#include "base/text.h"

#include <spanbpf/key.h>

static uint64_t hash_of(const char *text)
{
	return text ? name_hash(text, strlen(text)) : 0;
}

uint64_t source_identity(const struct source *source)
{
	return source ? hash_of(source->build_id) ^
				(uint64_t)(source->is_inlined << 8 | source->is_kernel << 9)
		      : 0;
}

const char *source_mark(const struct source *source)
{
	return source_is_inlined(source)     ? " [inlined]"
	       : source && source->is_kernel ? " [kernel]"
					     : "";
}

static int copy_text(const char **copy, const char *text, struct error *error)
{
	*copy = text ? text_repaired_copy(text, strlen(text), error) : NULL;
	return text && !*copy ? -1 : 0;
}

static void free_source(struct source *source)
{
	if (!source)
		return;
	free((char *)source->build_id);
	free((char *)source->file);
	free(source);
}

const struct source *source_set_add(struct source_set *set, const struct source *source,
				    struct error *error)
{
	uint64_t key = path_key(path_key(source_identity(source), source->address),
				hash_of(source->file) + source->line);
	/* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
	struct source **kept = keyed_array_at(&set->by_hash, key, error), *copy;

	if (!kept || *kept)
		return kept ? *kept : NULL;
	copy = malloc(sizeof(*copy));
	if (!copy) {
		(void)error_no_memory(error);
		return NULL;
	}
	*copy = *source;
	copy->file = NULL;
	if (copy_text(&copy->build_id, source->build_id, error) == 0 &&
	    copy_text(&copy->file, source->file, error) == 0)
		return *kept = copy;
	free_source(copy);
	return NULL;
}

void source_set_release(struct source_set *set)
{
	for (size_t index = 0; index < set->by_hash.count; index++)
		free_source(set->by_hash.items[index]);
	keyed_array_release(&set->by_hash);
}
