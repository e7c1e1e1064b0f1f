/* SPDX-License-Identifier: MIT */
#include "explain/finder.h"

void finder_rank(struct findings *findings, size_t most, const struct finding *finding)
{
	size_t position = findings->count;

	for (; position > 0 && findings->items[position - 1].nanos < finding->nanos; position--)
		if (position < most)
			findings->items[position] = findings->items[position - 1];
	if (position < most)
		findings->items[position] = *finding;
	findings->count += findings->count < most;
}
