/* SPDX-License-Identifier: MIT */
#include "explain/findings/finder.h"

struct finding finder_start(const struct finder *finder, uint32_t index, const char *cause,
			    quantity nanos)
{
	struct finding finding = { .span = lookup_title(finder->profile, index),
				   .cause = cause,
				   .nanos = nanos };

	caption_append(&finding.text, "", "%s:", finding.span.text);
	return finding;
}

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
