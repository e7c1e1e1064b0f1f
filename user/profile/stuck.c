/* SPDX-License-Identifier: MIT */
#include "profile/stuck.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

int stuck_add(struct stuck_chain *chain, const struct stuck_thread *thread, struct error *error)
{
	if (array_reserve(chain->threads, chain->capacity, chain->count + 1, error))
		return -1;
	chain->threads[chain->count++] = *thread;
	words_hold(thread->path);
	return 0;
}

bool stuck_is_deadlock(const struct stuck_chain *chain)
{
	for (size_t index = 0; index + 1 < chain->count; index++)
		if (chain->threads[index].tid == chain->threads[chain->count - 1].tid)
			return true;
	return false;
}

int stuck_merge(struct stuck_chain *into, const struct stuck_chain *from, struct error *error)
{
	if (!from->count || (into->count && from->unix_nanos <= into->unix_nanos))
		return 0;
	stuck_release(into);
	into->unix_nanos = from->unix_nanos;
	for (size_t index = 0; index < from->count; index++)
		if (stuck_add(into, &from->threads[index], error))
			return -1;
	return 0;
}

void stuck_release(struct stuck_chain *chain)
{
	while (chain->count)
		words_drop(chain->threads[--chain->count].path);
	free(chain->threads);
	memset(chain, 0, sizeof(*chain));
}
